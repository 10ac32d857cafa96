package structs

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Limits of secrets.
const (
	MaxSecrets     = 10_000
	MaxSecretBytes = 256 << 10
)

// Secret is a value that only those with a right to it see, and that no revision holds.
type Secret struct {
	Name string `codec:"name"`
	// Sealed is the value, encrypted with the key that KeyID names. On an open cluster there is none, and it is the value itself.
	Sealed []byte `codec:"sealed"`
	KeyID  string `codec:"key_id,omitempty"`
	// Version is random, and changes with the value alone. An index would not do, since a restore goes back.
	Version   string `codec:"version"`
	UpdatedAt Time   `codec:"updated_at"`
	Author    string `codec:"author,omitempty"`
	RaftIndex
}

var secretName = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)

// ValidateSecretName quotes no name that it refuses, since that may be a value in the wrong place.
func ValidateSecretName(name string) error {
	if len(name) > MaxNameBytes || !secretName.MatchString(name) {
		return Errorf(Invalid, `that cannot name a secret; use up to %d letters, digits and "_-./", as in "shop/db"`, MaxNameBytes)
	}
	return nil
}

// NoSuchSecret is the error for a name that is not in use.
func NoSuchSecret(name string) error {
	return Errorf(NotFound, "there is no secret %q; set it with `muster secret put %[1]s`", name)
}

// SecretNames lists those that the template refers to by name. Its templates may read others.
func (t *Template) SecretNames() []string {
	names := append(slices.Collect(maps.Values(t.EnvSecret)), t.ImageAuthSecret)
	for _, file := range t.Files {
		names = append(names, file.Secret)
	}
	for _, task := range t.Tasks {
		names = append(slices.AppendSeq(names, maps.Values(task.EnvSecret)), task.ImageAuthSecret)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// ProcessSecretNames leaves out the registries' logins, which no container gets.
func (t Template) ProcessSecretNames() []string {
	t = t.ProcessSettings()
	return t.SecretNames()
}

// validateSecrets checks the settings that a task has too.
func (t *Template) validateSecrets() error {
	for _, name := range slices.Sorted(maps.Keys(t.EnvSecret)) {
		_, inEnv := t.Env[name]
		if at := (FieldPath{"env_secret"}); inEnv || t.EnvKV[name] != "" {
			return at.Refuse("%s is in env or env_kv too; remove one", name)
		} else if err := ValidateSecretName(t.EnvSecret[name]); err != nil {
			return at.Refuse("%s: %v", name, err)
		} else if err := validateEnvName(at, name); err != nil {
			return err
		}
	}
	switch at := (FieldPath{"image_auth_secret"}); {
	case t.ImageAuthSecret == "":
	case t.ImageAuthKV != "":
		return at.Refuse("give either this or image_auth_kv")
	case !t.InRegistry():
		return at.Refuse("this is for an image in a registry; remove it")
	case ValidateSecretName(t.ImageAuthSecret) != nil:
		return at.Refuse("%v", ValidateSecretName(t.ImageAuthSecret))
	}
	return nil
}

// ValidateSecretValues checks values against the uses that they are put to. No refusal shows one.
func (t *Template) ValidateSecretValues(values map[string]string) error {
	size := 0
	for _, value := range values {
		size += len(value)
	}
	if size > MaxFileBytes {
		return Errorf(Invalid, "its secrets take %d bytes; the limit is %d", size, MaxFileBytes)
	}
	for _, program := range t.Programs() {
		for name, secret := range program.EnvSecret {
			if value := values[secret]; strings.ContainsRune(value, 0) || len(name)+len(value)+2 > MaxLaunchBytes {
				return FieldPath{"env_secret", name}.Refuse("secret %q holds a NUL byte or over %d bytes, which no variable can; make it a file", secret, MaxLaunchBytes)
			}
		}
		if secret := program.ImageAuthSecret; secret != "" && !Login(values[secret]).isValid() {
			return FieldPath{"image_auth_secret"}.Refuse("secret %q must hold USER:PASSWORD, in at most %s", secret, Bytes(MaxLoginBytes))
		}
	}
	return nil
}
