package structs

import (
	"maps"
	"path"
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
	// scriptFlag matches the flags after which shells and interpreters take a program's text, as in sh -ec and perl -e.
	scriptFlag  = regexp.MustCompile(`^(-[A-Za-z]*[ce]|--(command|eval))$`)
	interpreter = regexp.MustCompile(`^((ba|da|a|k|z|fi|c|tc)?sh|su|runuser|flock|script|python|perl|ruby|node|Rscript|julia|lua|psql|mysql)[\d.]*$`)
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
		}
	}
	argv, interprets := slices.Concat(t.Entrypoint, t.Command), t.Image != "" && len(t.Entrypoint) == 0 // the image's entry point may be one
	for i, arg := range argv {
		isScript := i == 0 || interprets && scriptFlag.MatchString(argv[i-1])
		if name := t.parameterIn(arg); name != "" && (isScript || !soleReference.MatchString(arg)) {
			return FieldPath{"command"}.Refuse(`$(%s) would let a submitter's text be run, or read as more than one value; `+
				`make it a whole argument after the program, or have the script read "$%[1]s" from its environment`, name)
		}
		interprets = interprets || interpreter.MatchString(path.Base(arg))
	}
	return nil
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
