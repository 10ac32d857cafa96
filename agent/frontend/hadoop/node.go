package hadoop

import (
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/launch"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/rpc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// NodeConfig is what a node's port needs from its agent.
type NodeConfig struct {
	Name   string
	Client *rpc.Client
	Logger *slog.Logger
}

type node struct {
	NodeConfig
	server *ipc.Server
}

// NewNode returns a server of the container protocol. It passes each call to the leader, which tells the node what to run.
func NewNode(cfg NodeConfig) *ipc.Server {
	n := &node{NodeConfig: cfg}
	n.server = ipc.NewServer(ipc.Config{
		Protocols: map[ipc.Protocol]ipc.Policy{ipc.ContainerProtocol: {Token: token.KindNode}}, Identify: n.identify, Logger: cfg.Logger,
	})
	serveNode(n, ipc.StartContainers, n.startContainers)
	serveNode(n, ipc.StopContainers, func(ctx context.Context, q *pb.StopContainersRequest) (*pb.StopContainersResponse, error) {
		var b batch
		for _, id := range q.GetContainerId() {
			if _, err := rpc.StopContainer.Call(ctx, n.Client, new(containerOf(id))); !b.add(id, err) {
				return nil, err
			}
		}
		return &pb.StopContainersResponse{SucceededRequests: b.done, FailedRequests: b.failed}, nil
	})
	serveNode(n, ipc.GetContainerStatuses, n.getContainerStatuses)
	n.serveOptional()
	return n.server
}

func (n *node) secret(ctx context.Context, id token.Identifier) (string, error) {
	return rpc.AttemptSecret.Call(ctx, n.Client, &wire.AttemptOnNode{Node: n.Name, Attempt: attemptOf(id.Node.GetAppAttemptId())})
}

func (n *node) identify(ctx context.Context, identifier []byte) (password []byte, _ ipc.Caller, err error) {
	defer func() { err = nodeExceptions.throw(err) }()
	id, err := peek(identifier)
	if err != nil {
		return nil, ipc.Caller{}, err
	}
	secret, err := n.secret(ctx, id)
	if structs.CodeOf(err) == structs.NotFound {
		return nil, ipc.Caller{}, ipc.InvalidToken.Errorf("%w", err)
	} else if err != nil {
		return nil, ipc.Caller{}, err
	}
	password, err = passwordOf(identifier, secret)
	return password, ipc.Caller{User: id.Node.GetAppSubmitter(), Token: id}, err
}

// serveNode has a handler make its calls as the master that is calling.
func serveNode[Q, R proto.Message](n *node, method ipc.Method[Q, R], handle func(context.Context, Q) (R, error)) {
	ipc.Handle(n.server, method, func(ctx context.Context, caller ipc.Caller, q Q) (reply R, _ error) {
		secret, err := n.secret(ctx, caller.Token)
		if err == nil {
			reply, err = handle(rpc.WithCredential(ctx, rpc.Credential{Token: secret, User: caller.User}), q)
		}
		return reply, nodeExceptions.throw(err)
	})
}

// batch sorts the outcomes of a call about several containers.
type batch struct {
	done   []*pb.ContainerId
	failed []*pb.ContainerExceptionMap
}

// add returns false if the whole call should fail instead, because only then does the client repeat it.
func (b *batch) add(id *pb.ContainerId, err error) bool {
	if err = nodeExceptions.throw(err); err == nil {
		b.done = append(b.done, id)
	} else {
		b.failed = append(b.failed, &pb.ContainerExceptionMap{ContainerId: id, Exception: ipc.Serialize(err)})
	}
	return ipc.ClassOf(err) != ipc.NodeNotReady
}

func (n *node) startContainers(ctx context.Context, q *pb.StartContainersRequest) (*pb.StartContainersResponse, error) {
	var b batch
	master := rpc.CredentialOf(ctx)
	for _, start := range q.GetStartContainerRequest() {
		signed, err := token.Keys{keyOf(master.Token)}.Verify(start.GetContainerToken(), token.KindContainer, time.Now())
		if err != nil { // nothing says which container it is about
			return nil, err
		}
		starting := &wire.Starting{Container: containerOf(signed.Container.GetContainerId())}
		if starting.Launch, err = launchOf(start.GetContainerLaunchContext(), starting.Container.Attempt.Application, master.User); err == nil {
			_, err = rpc.StartContainer.Call(ctx, n.Client, starting)
		}
		if !b.add(signed.Container.GetContainerId(), err) {
			return nil, err
		}
	}
	return &pb.StartContainersResponse{SucceededRequests: b.done, FailedRequests: b.failed}, nil
}

func (n *node) getContainerStatuses(ctx context.Context, q *pb.GetContainerStatusesRequest) (*pb.GetContainerStatusesResponse, error) {
	var b batch
	var statuses []*pb.ContainerStatus
	for _, id := range q.GetContainerId() {
		report, err := rpc.ContainerStatus.Call(ctx, n.Client, new(containerOf(id)))
		if !b.add(id, err) {
			return nil, err
		} else if err == nil {
			statuses = append(statuses, containerStatus(report))
		}
	}
	return &pb.GetContainerStatusesResponse{Status: statuses, FailedRequests: b.failed}, nil
}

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
