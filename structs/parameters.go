package structs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits of a job's parameters, and of the values that one run is given.
const (
	MaxParameters     = 64
	MaxParameterBytes = 16 << 10
)

var (
	parameterName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// soleReference matches an argument that is one variable, or a flag with one for its value.
	soleReference = regexp.MustCompile(`^(--?[A-Za-z0-9][\w.-]*=)?\$\(\w+\)$`)
	// loadsCode matches the variables by which a loader, a shell or an interpreter is told what to run.
	loadsCode = regexp.MustCompile(`^((LD|DYLD)_\w+|PATH|HOME|SHELL|BASH_ENV|BASHOPTS|SHELLOPTS|PS4|IFS|ZDOTDIR|GCONV_PATH|CLASSPATH|` +
		`PYTHON(PATH|HOME|STARTUP|USERBASE|WARNINGS|BREAKPOINT)|PERL5?(LIB|OPT|DB)|RUBY(LIB|OPT)|NODE_(OPTIONS|PATH)|LUA_(INIT|C?PATH)|` +
		`R_PROFILE(_USER)?|JAVA_TOOL_OPTIONS|(JDK)?_JAVA_OPTIONS|GIT_SSH(_COMMAND)?)$`)
)

// ValidateParameters checks defaults, or the values of a run.
func ValidateParameters(values map[string]string) error {
	at, size := FieldPath{"parameters"}, 0
	if len(values) > MaxParameters {
		return at.Refuse("there are %d; the limit is %d", len(values), MaxParameters)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch size += len(name) + len(values[name]); {
		case size > MaxParameterBytes:
			return at.Refuse("they take over %d bytes, which is the limit; put the data in a file or a key, and pass its name", MaxParameterBytes)
		case !parameterName.MatchString(name) || strings.HasPrefix(name, envPrefix):
			return at.Refuse("%.200q cannot name one; use letters, digits and '_', and start with neither a digit nor %s", name, envPrefix)
		case strings.ContainsRune(values[name], 0) || !utf8.ValidString(values[name]):
			return at.Refuse("the value of %s must be UTF-8 without a NUL byte; encode it, as in base64", name)
		}
	}
	return nil
}

func (t *Template) validateParameters() error {
	if len(t.Parameters) == 0 {
		return nil
	} else if err := ValidateParameters(t.Parameters); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(t.Parameters)) {
		if _, inEnv := t.Env[name]; inEnv || t.EnvKV[name]+t.EnvSecret[name] != "" {
			return FieldPath{"parameters"}.Refuse("%s is in env, env_kv or env_secret too; remove one", name)
		} else if why := whyNoParameter(name); why != "" {
			return FieldPath{"parameters"}.Refuse("%s %s, so no submitter may set it; pick another name", name, why)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Env)) {
		if why := whyNoParameter(name); why != "" && t.parameterIn("$("+name+")") != "" {
			return FieldPath{"env"}.Refuse("%s %s, so it takes no parameter; give it a fixed value", name, why)
		}
	}
	for _, check := range t.Checks {
		if err := t.validateArguments(check.Command, false); err != nil {
			return FieldPath{"check", check.Name}.Wrap(err)
		}
	}
	return t.validateArguments(slices.Concat(t.Entrypoint, t.Command), t.Image != "" && len(t.Entrypoint) == 0)
}

func (t *Template) validateArguments(argv []string, inImage bool) error {
	// An interpreter or its flag may come from env.
	isCode := mayBeCode(Each(argv, func(arg string) string { return expand(arg, t.Env) }), inImage)
	for i, arg := range argv {
		if name := t.parameterIn(arg); name != "" && (isCode[i] || !soleReference.MatchString(arg)) {
			return FieldPath{"command"}.Refuse(`$(%s) would let a submitter's text be run, or read as more than one value; `+
				`make it a whole argument after the program and its script, or have the script read "$%[1]s" from its environment`, name)
		} else if hint := t.misspeltParameter(arg); hint != "" {
			return FieldPath{"command"}.Refuse("%s names no parameter; to pass it as it is, write $$( for $(.%s", arg, hint)
		}
	}
	return nil
}

func whyNoParameter(variable string) string {
	switch {
	case variable == EnvCUDADevices:
		return "says which GPUs the container has"
	case loadsCode.MatchString(variable):
		return "decides which code is run"
	}
	return ""
}

// misspeltParameter returns a suggestion if an argument is one variable, which nothing sets, and whose name is near a parameter's.
func (t *Template) misspeltParameter(arg string) string {
	names := namesIn(arg)
	if len(names) != 1 || !soleReference.MatchString(arg) {
		return ""
	}
	name := names[0]
	if t.settingOf(name) != "" || whyNoParameter(name) != "" || name == "USER" || strings.HasPrefix(name, envPrefix) || t.Gang && slices.Contains(rankVariables, name) {
		return ""
	}
	return DidYouMean(name, slices.Sorted(maps.Keys(t.Parameters)))
}

// parameterIn returns a variable in text that holds a parameter's value, itself or by way of env, or "".
func (t *Template) parameterIn(text string) string {
	isParameter := func(name string) bool {
		_, is := t.Parameters[name]
		return is
	}
	for _, name := range namesIn(text) {
		if isParameter(name) || slices.ContainsFunc(namesIn(t.Env[name]), isParameter) {
			return name
		}
	}
	return ""
}

func namesIn(text string) (names []string) {
	for _, match := range reference.FindAllString(text, -1) {
		if match != "$$(" {
			names = append(names, match[2:len(match)-1])
		}
	}
	return names
}
