//go:build unix

package launch

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/testutil"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func launchContext(command []string, environment ...string) *pb.ContainerLaunchContext {
	launch := &pb.ContainerLaunchContext{Command: command}
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		launch.Environment = append(launch.Environment, &pb.StringStringMap{Key: &name, Value: &value})
	}
	return launch
}

func container(dir string) Container {
	return Container{
		ID: containerID(2), Node: &pb.NodeId{Host: new("10.0.0.1"), Port: new(int32(8041))}, User: "o'$hea",
		WorkDir: dir, LocalDir: "/scratch", LogDir: dir, Submitted: time.UnixMilli(5), JavaVersion: 17,
		NodeEnvironment: map[string]string{"JAVA_HOME": "/jdk", "TZ": "UTC", "MUSTER_TOKEN": "secret"},
	}
}

func TestScript(t *testing.T) {
	for name, tc := range map[string]struct {
		command, environment []string
		want                 string
	}{
		"pieces are not arguments": {[]string{"printf '[%s]' a", "b", `'c d'`, `'e\"f'`}, nil, `[a][b][c d][e"f]`},
		"expanded twice":           {[]string{`printf %s '$A' \$A '\$A'`}, []string{"A=x"}, "xx$A"},
		"markers":                  {[]string{"printf %s {{JAVA_HOME}}/bin $CP"}, []string{"CP={{PWD}}<CPS><LOG_DIR>/*"}, "/jdk/binDIR:DIR/*"},
		"options for Java":         {[]string{"printf %.11s <ADD_OPENS>"}, nil, "--add-opens--add-expor--add-expor"},
		"redirection":              {[]string{"echo hi", "1>", "<LOG_DIR>/stdout;", `read x <stdout; printf \$x`}, nil, "hi"},
		"order of use":             {[]string{"printf $A"}, []string{"A=${Z}a", "M=m", "Z={{M}}-z"}, "m-za"},
		"cycle":                    {[]string{"printf $A"}, []string{"A=$B-a", "B=b$A"}, "b-a"},
		"inherited":                {[]string{"printf $TZ$MUSTER_TOKEN"}, []string{"TZ=$TZ+1"}, "UTC+1"},
		"the node's own win":       {[]string{`printf '%s ' \$USER $NM_HOST:$NM_PORT`}, []string{"USER=root"}, "o'$hea 10.0.0.1:8041 "},
		"a master's":               {[]string{"printf $APP_SUBMIT_TIME_ENV$APPLICATION_WEB_PROXY_BASE"}, nil, "5/proxy/application_1700000000000_0007"},
		"one process":              {[]string{`test $JVM_PID = \$\$ && printf same`}, nil, "same"},
	} {
		dir := t.TempDir()
		script, err := container(dir).Script(launchContext(tc.command, tc.environment...))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		shell := exec.Command(Shell, "-c", script)
		shell.Dir, shell.Env = dir, []string{}
		output, err := shell.CombinedOutput()
		if got := strings.ReplaceAll(string(output), dir, "DIR"); err != nil || got != tc.want {
			t.Errorf("%s: printed %q (error: %v), want %q; the script is\n%s", name, got, err, tc.want, script)
		}
	}
}

func TestScriptRefuses(t *testing.T) {
	for want, tc := range map[string]struct {
		dir    string
		launch *pb.ContainerLaunchContext
	}{
		"no command":           {"/work", launchContext([]string{" "})},
		"command holds a zero": {"/work", launchContext([]string{"a\x00"})},
		"A holds a zero":       {"/work", launchContext([]string{"true"}, "A=\x00")},
		`variable "a.b"`:       {"/work", launchContext([]string{"true"}, "a.b=c")},
		`directory "/my work"`: {"/my work", launchContext([]string{"true"})},
	} {
		_, err := container(tc.dir).Script(tc.launch)
		testutil.ErrorContains(t, err, want)
	}
}
