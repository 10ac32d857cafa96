package launch

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/rpc/hadooppb"
)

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
