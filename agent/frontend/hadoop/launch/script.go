// Package launch holds the rules by which YARN starts, sizes and names a container,
// and reports its end. It does no I/O.
package launch

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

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
