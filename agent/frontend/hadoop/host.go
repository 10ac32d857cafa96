package hadoop

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
)

const (
	localDir = "__local__"
	logDir   = "__logs__"
	// prelude makes the files to which YARN's commands redirect their output lead back to the container's own.
	prelude = "mkdir -p tmp " + localDir + " " + logDir + " && ln -s /dev/stdout /dev/stderr " + logDir + " || exit\n"
)

// Host is what a node adds to the launch of Hadoop's containers.
type Host struct {
	Address string
	// Account runs them all, since Java's login needs one with a name. It is empty for the agent's own.
	Account string
	Java    Java
}

// Adapt completes a template that came from a launch context, and returns any other as it is.
func (h Host) Adapt(t *structs.Template, home string) (*structs.Template, error) {
	id, granted := parseContainerID(t.Env[structs.EnvGrant])
	at := slices.IndexFunc(t.Files, func(f structs.File) bool { return f.Path == contextFile })
	if !granted || at < 0 || t.Image != "" {
		return t, nil
	}
	script, err := h.script(t.Files[at].Content, id, t.Env, home)
	if err != nil {
		return nil, fmt.Errorf("its launch context: %w", err)
	}
	t = new(*t)
	t.User, t.Files = h.Account, slices.Clone(t.Files)
	t.Files[at] = structs.File{Path: scriptFile, Content: script}
	for i, file := range t.Files {
		if secret := t.Env[structs.EnvMasterToken]; secret != "" && file.Path == structs.CredentialsFile {
			t.Files[i].Content, err = withMasterToken(file.Content, secret, id.Attempt, t.Env[envUser])
		}
	}
	return t, err
}

func (h Host) script(encoded string, id structs.ContainerID, env map[string]string, home string) (string, error) {
	var context pb.ContainerLaunchContext
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		err = proto.Unmarshal(decoded, &context)
	}
	if err != nil {
		return "", err
	}
	c := launch.Container{
		ID: containerID(id), Node: nodeID(h.Address), HTTPPort: NodePort, User: env[envUser], JavaVersion: h.Java.Version,
		WorkDir: home, LocalDir: filepath.Join(home, localDir), LogDir: filepath.Join(home, logDir), TokenFile: filepath.Join(home, structs.CredentialsFile),
	}
	if h.Java.Home != "" {
		c.NodeEnvironment = map[string]string{"JAVA_HOME": h.Java.Home}
	}
	if submitted, err := strconv.ParseInt(env[envSubmitted], 10, 64); err == nil {
		c.Submitted = time.UnixMilli(submitted)
	}
	script, err := c.Script(&context)
	return prelude + script, err
}

func withMasterToken(file, secret string, attempt structs.AttemptID, owner string) (string, error) {
	credentials, err := token.DecodeFile([]byte(file))
	if err != nil {
		return "", err
	}
	issued, err := masterToken(secret, attempt, owner)
	if err != nil {
		return "", err
	}
	token.Put(credentials, issued.GetService(), issued)
	return string(token.EncodeFile(credentials)), nil
}

func parseContainerID(text string) (id structs.ContainerID, ok bool) {
	app := &id.Attempt.Application
	_, err := fmt.Sscanf(strings.ReplaceAll(text, "_", " "), "container %d %d %d %d", &app.Cluster, &app.Number, &id.Attempt.Number, &id.Number)
	return id, err == nil
}

// Java is an installation of Java. Version is the major one, or 0 if it does not say.
type Java struct {
	Home    string
	Version int
}

var javaVersion = regexp.MustCompile(`(?m)^JAVA_VERSION="(\d+)`)

// FindJava returns the one that JAVA_HOME names, or else the one on PATH.
func FindJava() (Java, error) {
	java := Java{Home: os.Getenv("JAVA_HOME")}
	if java.Home == "" {
		program, err := exec.LookPath("java")
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		if err != nil {
			return Java{}, err
		}
		java.Home = filepath.Dir(filepath.Dir(program))
	}
	release, _ := os.ReadFile(filepath.Join(java.Home, "release")) // not every build has one
	if match := javaVersion.FindSubmatch(release); match != nil {
		java.Version, _ = strconv.Atoi(string(match[1]))
	}
	return java, nil
}
