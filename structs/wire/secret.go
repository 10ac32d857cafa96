package wire

import (
	"github.com/muster-cluster/muster/internal/consultemplate"
	"github.com/muster-cluster/muster/structs"
)

// SecretPut sets a secret's value.
type SecretPut struct {
	Name  string `codec:"name"`
	Value []byte `codec:"value"`
	// Expect, if set, must be its Version, or empty if it must not exist.
	Expect *string `codec:"expect,omitempty"`
}

// Normalize checks the name and the size.
func (p *SecretPut) Normalize() error {
	if len(p.Value) > structs.MaxSecretBytes {
		return structs.Errorf(structs.TooLarge, "the value has %d bytes; a secret's limit is %d", len(p.Value), structs.MaxSecretBytes)
	} else if len(p.Value) == 0 {
		return structs.Errorf(structs.Invalid, "the value is empty; give one, or use `muster secret delete`")
	}
	return structs.ValidateSecretName(p.Name)
}

// SecretSaving is a SecretPut as it goes into the log, with its value sealed.
type SecretSaving struct {
	Secret structs.Secret `codec:"secret"`
	Expect *string        `codec:"expect,omitempty"`
}

// SecretDeletion takes Force for a secret that an application refers to.
type SecretDeletion struct {
	Name  string `codec:"name"`
	Force bool   `codec:"force,omitempty"`
}

// SecretQuery selects the secrets whose names start with Prefix.
type SecretQuery struct {
	Prefix string `codec:"prefix,omitempty"`
}

// Resealing has the leader encrypt with its own key the secrets that those of another cluster open.
type Resealing struct {
	Keys [][]byte `codec:"keys,omitempty"`
}

// InputsQuery is a node's, about one of its containers. For volumes that move to it, it names their Application instead, and gets only registries' logins.
type InputsQuery struct {
	Node        string `codec:"node"`
	Container   string `codec:"container,omitempty"`
	Application string `codec:"application,omitempty"`
}

// Inputs are the values of a container's secrets, with the sum of their versions, and its token.
type Inputs struct {
	Secrets  map[string]string `codec:"secrets,omitempty"`
	Versions string            `codec:"versions,omitempty"`
	Token    string            `codec:"token,omitempty"`
}

// MaxTemplateDataBytes bounds the answer to one of a template's queries.
const MaxTemplateDataBytes = 4 << 20

// TemplateWait is how long such a query is held.
const TemplateWait = 5 * structs.Minute

// TemplateQuery is a node's, for all its containers that have these policies. It waits while the answer's digest is Have.
type TemplateQuery struct {
	Node      string               `codec:"node"`
	PolicyIDs []string             `codec:"policies,omitempty"`
	Query     consultemplate.Query `codec:"query"`
	Have      string               `codec:"have,omitempty"`
	// Application is set for a secret, so that the audit trail names its reader.
	Application string `codec:"application,omitempty"`
}

// TemplateData has no Data if Digest is the one that the node has.
type TemplateData struct {
	Digest string              `codec:"digest"`
	Data   consultemplate.Data `codec:"data"`
}

// Normalize checks the name, which keeps callers from muster's own secrets.
func (d *SecretDeletion) Normalize() error { return structs.ValidateSecretName(d.Name) }
