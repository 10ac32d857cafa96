// Package launch holds the rules by which YARN starts, sizes and names a container,
// and reports its end. It does no I/O.
package launch

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// Shell runs a script, and the command within it.
const Shell = "/bin/bash"

// addOpens is what Hadoop's libraries need in order to run on Java 17 and later.
const addOpens = "--add-opens=java.base/java.lang=ALL-UNNAMED" +
	" --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"

// plainPath matches what two rounds of shell, and a list with commas or colons, leave whole.
var plainPath = regexp.MustCompile(`^/[\pL\pN/._+@%=-]*$`)

// Expand replaces YARN's markers in a command or a variable's value.
func (c Container) Expand(text string) string {
	opens := ""
	if c.JavaVersion >= 17 {
		opens = addOpens
	}
	return strings.NewReplacer("<LOG_DIR>", c.LogDir, "<CPS>", ":", "<ADD_OPENS>", opens, "{{", "$", "}}", "").Replace(text)
}

// Check tells whether a launch context can be made into a script. Its errors hold no secrets.
func Check(launch *hadooppb.ContainerLaunchContext) error {
	command := strings.Join(launch.GetCommand(), " ")
	if strings.TrimSpace(command) == "" {
		return errors.New("the launch context has no command")
	}
	if strings.ContainsRune(command, 0) {
		return errors.New("the command holds a zero byte")
	}
	for _, variable := range launch.GetEnvironment() {
		if !variableName.MatchString(variable.GetKey()) {
			return fmt.Errorf("a shell cannot set the variable %q; use letters, digits and _, and begin with no digit", variable.GetKey())
		}
		if strings.ContainsRune(variable.GetValue(), 0) {
			return fmt.Errorf("the variable %s holds a zero byte", variable.GetKey())
		}
	}
	return nil
}

// Script returns the program for Shell that becomes the container's process. It holds
// the environment, so keep it in a private file and off the command line.
//
// Clients count on YARN's quoting, or lack of it: a value is expanded once, between double
// quotes, and the command twice. A script is therefore the submitter's code throughout.
func (c Container) Script(launch *hadooppb.ContainerLaunchContext) (string, error) {
	if err := Check(launch); err != nil {
		return "", err
	}
	for _, dir := range []string{c.WorkDir, c.LocalDir, c.LogDir} {
		if !plainPath.MatchString(dir) {
			return "", fmt.Errorf("YARN's commands cannot use the directory %q; choose an absolute one without spaces or punctuation", dir)
		}
	}
	var script strings.Builder
	script.WriteString("set -e -o pipefail\n")
	own := c.variables()
	for _, v := range slices.Concat(c.inherited(), own) {
		fmt.Fprintf(&script, "export %s='%s'\n", v.name, strings.ReplaceAll(v.value, "'", `'\''`))
	}
	script.WriteString("export JVM_PID=$$\n")

	given := map[string]string{}
	for _, v := range launch.GetEnvironment() {
		given[v.GetKey()] = c.Expand(v.GetValue())
	}
	for _, v := range own {
		delete(given, v.name)
	}
	for _, name := range inOrderOfUse(given) {
		fmt.Fprintf(&script, "export %s=\"%s\"\n", name, given[name])
	}
	fmt.Fprintf(&script, "exec %s -c \"%s\"\n", Shell, c.Expand(strings.Join(launch.GetCommand(), " ")))
	return script.String(), nil
}

// Container is what the node knows of a container that it is about to start.
type Container struct {
	ID       *hadooppb.ContainerId
	Node     *hadooppb.NodeId
	HTTPPort int
	// User is the application's owner.
	User string
	// WorkDir is where the script starts. Spark expects a directory "tmp" in it.
	WorkDir string
	// LocalDir is scratch space.
	LocalDir  string
	LogDir    string
	TokenFile string
	// Submitted is when the application was, and is set only for its master.
	Submitted time.Time
	// JavaVersion is the major version of the node's Java, or 0.
	JavaVersion int
	// NodeEnvironment is the source of the few variables, JAVA_HOME and PATH among
	// them, that a container inherits unless its launch context sets them.
	NodeEnvironment map[string]string
}

var (
	inheritable = []string{
		"JAVA_HOME", "PATH", "LANG", "TZ",
		"HADOOP_CONF_DIR", "HADOOP_HOME", "HADOOP_COMMON_HOME", "HADOOP_HDFS_HOME", "HADOOP_YARN_HOME",
	}
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	variableUse  = regexp.MustCompile(`\$\{?#?([A-Za-z_]\w*)`)
)

type variable struct{ name, value string }

func (c Container) inherited() (variables []variable) {
	for _, name := range inheritable {
		if value, set := c.NodeEnvironment[name]; set {
			variables = append(variables, variable{name, value})
		}
	}
	return variables
}

// variables returns those that a launch context cannot override.
func (c Container) variables() []variable {
	variables := []variable{
		{"CONTAINER_ID", ContainerName(c.ID)},
		{"NM_HOST", c.Node.GetHost()},
		{"NM_PORT", strconv.Itoa(int(c.Node.GetPort()))},
		{"NM_HTTP_PORT", strconv.Itoa(c.HTTPPort)},
		{"USER", c.User},
		{"LOGNAME", c.User},
		{"HOME", c.WorkDir},
		{"PWD", c.WorkDir},
		{"LOCAL_DIRS", c.LocalDir},
		{"LOG_DIRS", c.LogDir},
		{"HADOOP_TOKEN_FILE_LOCATION", c.TokenFile},
	}
	if c.Submitted.IsZero() {
		return variables
	}
	return append(variables,
		variable{"APP_SUBMIT_TIME_ENV", strconv.FormatInt(c.Submitted.UnixMilli(), 10)},
		variable{"APPLICATION_WEB_PROXY_BASE", "/proxy/" + ApplicationName(c.ID.GetAppAttemptId().GetApplicationId())})
}

// inOrderOfUse puts each name after those that its value uses, as far as cycles
// allow. Clients keep the environment in a hash table, so its own order means nothing.
func inOrderOfUse(values map[string]string) (names []string) {
	waiting := maps.Clone(values)
	var place func(name string)
	place = func(name string) {
		value, unplaced := waiting[name]
		if !unplaced {
			return
		}
		delete(waiting, name)
		for _, use := range variableUse.FindAllStringSubmatch(value, -1) {
			place(use[1])
		}
		names = append(names, name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		place(name)
	}
	return names
}
