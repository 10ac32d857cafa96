package structs

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const envPrefix, hostPortPrefix = "MUSTER_", "MUSTER_HOSTPORT_"

// EnvHTTPAddress leads a container to its node's HTTP API.
const EnvHTTPAddress = "MUSTER_HTTP_ADDR"

// clientVariables tell muster's own clients how to reach a cluster, so a workload may set them.
var clientVariables = []string{"MUSTER_CACERT", EnvGRPCAddress, EnvHTTPAddress, "MUSTER_TOKEN", EnvTokenFile}

// reference matches the escape "$$(" and a variable such as "$(NAME)".
var reference = regexp.MustCompile(`\$\$\(|\$\([A-Za-z_][A-Za-z0-9_]*\)`)

// Launch returns the command and environment of one container. The node's base
// variables come first, then the template's, then muster's own. A parameter, or a value from KV or a secret, is taken as it is.
func (t *Template) Launch(c Identity, base map[string]string) (argv, env []string) {
	given := map[string]string{}
	maps.Copy(given, base)
	for name, key := range t.EnvKV {
		given[name] = t.Resolved.Values[key]
	}
	for name, secret := range t.EnvSecret {
		given[name] = t.Resolved.Secrets[secret]
	}
	maps.Copy(given, t.variables(c))
	maps.Copy(given, t.Parameters)
	all := maps.Clone(given)
	for name, value := range t.Env {
		all[name] = expand(value, given)
	}
	c.Devices.addVariables(all, t.Image != "") // or env could name another container's GPU
	for _, arg := range slices.Concat(t.Entrypoint, t.Command) {
		argv = append(argv, expand(arg, all))
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		env = append(env, name+"="+all[name])
	}
	return argv, env
}

// variables tell the program where to listen, and by MUSTER_HOSTPORT where others reach it.
func (t *Template) variables(c Identity) map[string]string {
	vars := map[string]string{
		"MUSTER_ADDRESS":      c.Address,
		"MUSTER_CONTAINER_ID": c.ID,
		"MUSTER_INDEX":        strconv.Itoa(c.Index),
		"MUSTER_NODE":         c.Node,
	}
	if t.HasPrivateNetwork() {
		vars["MUSTER_ADDRESS"] = "0.0.0.0"
	}
	if len(t.Policies) > 0 {
		vars[EnvTokenFile] = t.Resolved.TokenFile
	}
	if c.Devices.addVariables(vars, t.Image != ""); t.Gang {
		addRankVariables(vars, c)
	}
	for _, port := range c.Ports {
		vars["MUSTER_PORT_"+portSuffix(port.Name)] = strconv.Itoa(t.ListensOn(port))
		vars[hostPortPrefix+portSuffix(port.Name)] = net.JoinHostPort(c.Address, strconv.Itoa(port.Number))
	}
	return vars
}

// settingOf returns the setting that gives a variable its value, or "".
func (t *Template) settingOf(variable string) string {
	for i, values := range []map[string]string{t.Env, t.EnvKV, t.EnvSecret, t.Parameters} {
		if _, sets := values[variable]; sets {
			return []string{"env", "env_kv", "env_secret", "parameters"}[i]
		}
	}
	return ""
}

// SetsVariable reports whether the program or one of its tasks is given a value for it.
func (t *Template) SetsVariable(name string) bool {
	return slices.ContainsFunc(t.Programs(), func(p *Template) bool { return p.settingOf(name) != "" })
}

// UsesHostPorts reports whether the command, the environment or a file names a variable that format 1 lacks.
func (t *Template) UsesHostPorts() bool {
	names := func(text string) bool { return strings.Contains(text, hostPortPrefix) }
	return slices.ContainsFunc(slices.Concat(t.Entrypoint, t.Command, slices.Collect(maps.Values(t.Env))), names) ||
		slices.ContainsFunc(t.Files, func(f File) bool { return names(f.Content) })
}

// expand leaves an unknown name as it is, since a shell reads it as a command.
func expand(text string, vars map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$(" {
			return "$("
		}
		if value, ok := vars[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

func (t *Template) validateText(at FieldPath, text string) error {
	if strings.ContainsRune(text, 0) {
		return at.Refuse("%q holds a NUL byte, which no process can be given", text)
	}
	for _, match := range reference.FindAllString(text, -1) {
		if !strings.HasPrefix(match, "$("+envPrefix) || strings.HasPrefix(match, "$("+devicesPrefix) { // which kinds have IDs is up to the node
			continue
		}
		var sample Identity
		for _, port := range t.leasedPorts() {
			sample.Ports = append(sample.Ports, LeasedPort{Name: port.Name})
		}
		known := slices.Sorted(maps.Keys(t.variables(sample)))
		if t.HasPrivateNetwork() { // a node of any build that has those sets it
			known = append(known, EnvHTTPAddress)
		}
		if name := match[2 : len(match)-1]; !slices.Contains(known, name) && t.Env[name]+t.EnvKV[name]+t.EnvSecret[name] == "" {
			return at.Refuse("%s is not among %s.%s", match, strings.Join(known, ", "), DidYouMean(name, known))
		}
	}
	return nil
}

func (t *Template) validateLaunch() error {
	if t.Image == "" && (len(t.Command) == 0 || t.Command[0] == "") {
		return FieldPath{"command"}.Refuse(`give the program and its arguments, such as ["sleep", "60"]`)
	}
	size := 0
	for _, arg := range slices.Concat(t.Entrypoint, t.Command) {
		size += len(arg) + 1
		if err := t.validateText(FieldPath{"command"}, arg); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		size += len(name) + len(t.Env[name]) + 2
		if err := cmp.Or(validateEnvName(FieldPath{"env"}, name), t.validateText(FieldPath{"env"}, t.Env[name])); err != nil {
			return err
		}
	}
	if size > MaxLaunchBytes {
		return FieldPath{"command"}.Refuse("command and env take %d bytes; the limit is %d", size, MaxLaunchBytes)
	}
	return nil
}

func validateEnvName(at FieldPath, name string) error {
	switch {
	case name == "" || strings.ContainsAny(name, "=\x00"):
		return at.Refuse("%q cannot name an environment variable", name)
	case strings.HasPrefix(name, envPrefix) && !slices.Contains(clientVariables, name):
		return at.Refuse("%s starts with %s, which muster keeps for its own variables; pick another name", name, envPrefix)
	}
	return nil
}
