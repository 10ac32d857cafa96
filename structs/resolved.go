package structs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Resolved is what the leader found a template to refer to when it was submitted.
// It is part of the revision, so every container of that revision gets the same.
type Resolved struct {
	// Values holds the value of each of Template.Keys.
	Values      map[string]string `codec:"values,omitempty" setting:"kv"`
	ImageDigest string            `codec:"image_digest,omitempty"`
	// TaskDigests has that of each task with an image of its own.
	TaskDigests map[string]string `codec:"task_digests,omitempty" since:"2" feature:"-"`
	// PolicyIDs are those of Template.Policies, so that another of the same name gives nothing.
	PolicyIDs []string `codec:"policy_ids,omitempty" since:"2" feature:"-"`
	// TemplateSecrets are those that its templates read by a fixed name.
	TemplateSecrets []string `codec:"template_secrets,omitempty" since:"2" feature:"-"`
	// TemplatePeers are those whose services its templates read by a fixed name.
	TemplatePeers []string `codec:"template_peers,omitempty" since:"2" feature:"-"`
	// Secrets, by name, and TokenFile are set only in a copy that is about to be used.
	Secrets   map[string]string `codec:"-"`
	TokenFile string            `codec:"-"`
}

// Keys lists the keys in KV that the template refers to.
func (t *Template) Keys() []string {
	keys := append(slices.Collect(maps.Values(t.EnvKV)), t.ImageAuthKV)
	for _, file := range t.Files {
		keys = append(keys, file.KV)
	}
	for _, task := range t.Tasks {
		keys = append(slices.AppendSeq(keys, maps.Values(task.EnvKV)), task.ImageAuthKV)
	}
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return key == "" })
}

// ProcessKeys lists those of Keys whose values a container gets.
func (t Template) ProcessKeys() []string {
	t = t.ProcessSettings()
	return t.Keys()
}

// InRegistry reports whether there is an image, and it is no archive.
func (t *Template) InRegistry() bool {
	_, _, isArchive := t.ImageArchive()
	return t.Image != "" && !isArchive
}

// HasTag reports whether the image is in a registry, and is not named by its digest.
func (t *Template) HasTag() bool { return t.InRegistry() && !strings.Contains(t.Image, "@") }

// MaxLoginBytes bounds what is sent with each container that is to pull an image.
const MaxLoginBytes = 16 << 10

// Login is USER:PASSWORD for a registry, or empty.
type Login string

// Split returns the two parts.
func (l Login) Split() (user, password string) {
	user, password, _ = strings.Cut(strings.TrimRight(string(l), "\r\n"), ":")
	return user, password
}

func (l Login) isValid() bool {
	user, password := l.Split()
	return user != "" && password != "" && len(l) <= MaxLoginBytes
}

// ImageLogin returns the value of ImageAuthSecret, or what ImageAuthKV held when the template was applied.
func (t *Template) ImageLogin() Login {
	return Login(cmp.Or(t.Resolved.Secrets[t.ImageAuthSecret], t.Resolved.Values[t.ImageAuthKV]))
}

// ImageLoginName says where that comes from, or is empty. No key has such a name as a secret gets here.
func (t *Template) ImageLoginName() string {
	if t.ImageAuthSecret != "" {
		return "\x00secret " + t.ImageAuthSecret
	}
	return t.ImageAuthKV
}

// ValidateValues checks the values from KV against the uses that they are put to. No refusal shows one.
func (t *Template) ValidateValues() error {
	for _, name := range slices.Sorted(maps.Keys(t.EnvKV)) {
		if value := t.Resolved.Values[t.EnvKV[name]]; strings.ContainsRune(value, 0) || len(name)+len(value)+2 > MaxLaunchBytes {
			return FieldPath{"env_kv", name}.Refuse("key %q holds a NUL byte or over %d bytes, which no variable can; make it a file", t.EnvKV[name], MaxLaunchBytes)
		}
	}
	if t.ImageAuthKV != "" && !t.ImageLogin().isValid() {
		return FieldPath{"image_auth_kv"}.Refuse("key %q must hold USER:PASSWORD, in at most %s", t.ImageAuthKV, Bytes(MaxLoginBytes))
	}
	for kind, task := range t.Tasks {
		if err := t.ForTask(task).ValidateValues(); err != nil {
			return FieldPath{string(kind), task.Name}.Wrap(err)
		}
	}
	return t.validateFileBytes()
}

func (t *Template) validateEnvKV() error {
	for _, name := range slices.Sorted(maps.Keys(t.EnvKV)) {
		if _, twice := t.Env[name]; twice {
			return FieldPath{"env_kv"}.Refuse("%s is in env too; remove one", name)
		} else if t.EnvKV[name] == "" {
			return FieldPath{"env_kv"}.Refuse("%s needs the name of a key", name)
		}
		if err := validateEnvName(FieldPath{"env_kv"}, name); err != nil {
			return err
		}
	}
	return nil
}
