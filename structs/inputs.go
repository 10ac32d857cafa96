package structs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/muster-cluster/muster/internal/consultemplate"
)

// A container's inputs are what it is given at its start that its revision does not hold: the values of
// secrets, its token, and its rendered templates. On its node they are only in memory.

// MaxPolicies bounds those of a container's token.
const MaxPolicies = 32

// EnvTokenFile leads a container to its token.
const EnvTokenFile = "MUSTER_TOKEN_FILE"

// ContainerTokenPrefix starts the subject of a container's token, which goes on with its ID.
const ContainerTokenPrefix = "container_"

// UserOf is who an application's containers are to the cluster.
func UserOf(application string) string { return "application:" + application }

// What follows a change of a rendered file, other than a signal.
const (
	OnChangeRestart = "restart"
	OnChangeNone    = "none"
)

// FileTemplate is a file that follows the catalog, keys and secrets. Content is in consul-template's language.
type FileTemplate struct {
	Path    string `codec:"path"`
	Content string `codec:"content"`
	// OnChange is "restart", the default, "none", or a signal such as "SIGHUP".
	OnChange   string `codec:"on_change,omitempty" json:",omitempty"`
	Executable bool   `codec:"executable,omitempty" json:",omitempty"`
	Mode       string `codec:"mode,omitempty" json:",omitempty"`
}

// File returns its place and permissions.
func (f FileTemplate) File() File { return File{Path: f.Path, Executable: f.Executable, Mode: f.Mode} }

// Parse returns it ready to render.
func (f FileTemplate) Parse() (*consultemplate.Template, error) {
	return consultemplate.Parse(f.Path, f.Content)
}

func (f *FileTemplate) fillDefaults() {
	if word := keyword(f.OnChange, OnChangeRestart); word == OnChangeRestart || word == OnChangeNone {
		f.OnChange = word
	}
}

func (t *Template) validateInputs() error {
	for _, f := range t.Templates {
		at := FieldPath{"template", f.Path}
		if _, isSignal := ParseSignal(f.OnChange); !isSignal && f.OnChange != OnChangeRestart && f.OnChange != OnChangeNone {
			return append(at, "on_change").Refuse(`%q is not "restart", "none" or a signal such as "SIGHUP"`, f.OnChange)
		} else if f.Content == "" {
			return at.Refuse(`give its content, such as "{{ key \"app/colour\" }}"`)
		} else if _, err := f.Parse(); err != nil {
			return append(at, "content").Refuse("%v", err)
		}
	}
	at := FieldPath{"policies"}
	_, inEnv := t.Env[EnvTokenFile]
	switch {
	case len(t.Policies) > MaxPolicies:
		return at.Refuse("there are %d; the limit is %d", len(t.Policies), MaxPolicies)
	case slices.Contains(t.Policies, ""):
		return at.Refuse("a policy's name is empty")
	case len(t.Policies) > 0 && (inEnv || t.EnvKV[EnvTokenFile]+t.EnvSecret[EnvTokenFile] != ""):
		return at.Refuse("they set %s, and so does the environment; remove one", EnvTokenFile)
	}
	return nil
}

// HasInputs reports whether a container needs more than its revision to start.
func (t *Template) HasInputs() bool {
	return len(t.Templates)+len(t.Policies) > 0 || len(t.SecretNames()) > 0
}

// HasInputsOf reports whether it names every secret and policy that the other does.
func (t *Template) HasInputsOf(other *Template) bool {
	own := append(t.SecretNames(), t.Resolved.PolicyIDs...)
	return !slices.ContainsFunc(append(other.SecretNames(), other.Resolved.PolicyIDs...), func(name string) bool { return !slices.Contains(own, name) })
}

// ErrSecretProgram is for a program whose name has a secret's value. Every message about its start would show that.
var ErrSecretProgram = errors.New("the name of its program has a secret in it; give the program and each of its arguments as items of their own")

// NamesProgramBySecret reports whether a program that is about to be run has its name from one.
func (t *Template) NamesProgramBySecret(c Identity, program string) bool {
	if len(t.Resolved.Secrets) == 0 || len(t.Entrypoint)+len(t.Command) == 0 {
		return false
	}
	with, _ := t.Launch(c, nil)
	without, _ := t.WithSecrets(nil).Launch(c, nil)
	return with[0] != without[0] && (t.Image == "" || with[0] == program) // an image's entry point may come before it
}

// WithSecrets returns a template that has the values. It must never be stored or sent.
func (t Template) WithSecrets(values map[string]string) *Template {
	t.Resolved.Secrets = values
	return &t
}

// TokenName is that of the token among a container's inputs.
const TokenName = "token"

// InputName returns that of a secret file or a rendered one. It ends as its path does, for programs that go by that.
func (f File) InputName() string {
	base := path.Base(f.Path)
	return fmt.Sprintf("%.4x-%s", sha256.Sum256([]byte(f.Path)), base[max(0, len(base)-200):])
}

// WithInputsIn returns a template whose secret files and rendered ones are links into dir.
func (t Template) WithInputsIn(dir string) *Template {
	t.Files = t.allFiles()
	for i := range t.Files {
		if f := &t.Files[i]; f.Secret != "" || i >= len(t.Files)-len(t.Templates) {
			f.Link = path.Join(dir, f.InputName())
		}
	}
	if len(t.Policies) > 0 {
		t.Resolved.TokenFile = path.Join(dir, TokenName)
	}
	return &t
}

// InputStatus is how a container's inputs stand, by its node.
type InputStatus struct {
	// Secrets sums up the versions of those that it started with.
	Secrets string `codec:"secrets,omitempty"`
	// Changed names a template that has changed since the start, and asks for a restart.
	Changed string `codec:"changed,omitempty"`
	// Trouble says why a template's file is not current.
	Trouble string `codec:"trouble,omitempty"`
	// Refused is set if its policies no longer give all that its files may still hold.
	Refused bool `codec:"refused,omitempty"`
}

// AwaitsRestart reports whether one of its templates has asked for that.
func (c *Container) AwaitsRestart() bool { return c.Inputs != nil && c.Inputs.Changed != "" }

// RestartReason is for a container that AwaitsRestart.
func (c *Container) RestartReason() string {
	return fmt.Sprintf("its template %q has changed", c.Inputs.Changed)
}
