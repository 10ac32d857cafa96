package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about secrets.
var (
	PutSecret = Write[wire.SecretPut, view.SecretStatus]{
		declare("Secret.Put", onSecret(acl.Write, func(q *wire.SecretPut) string { return q.Name })).
			audited(func(q *wire.SecretPut) action { return did("secret put", q.Name) }),
	}
	DeleteSecret = Write[wire.SecretDeletion, structs.None]{
		declare("Secret.Delete", onSecret(acl.Write, func(q *wire.SecretDeletion) string { return q.Name })).
			audited(func(q *wire.SecretDeletion) action { return did("secret delete", q.Name).with(q.Force, "by force") }),
	}
	// ReadSecret is no Read, so that no agent keeps the value, and each call is recorded.
	ReadSecret = LeaderCall[structs.Named, view.SecretValue]{declare("Secret.Read", onSecret(acl.Read, nameOf)).audited(named("secret read"))}
	Secrets    = Read[wire.SecretQuery, []view.SecretStatus]{declare("Secret.List", listsSecrets), those(seesSecret)}
	// ResealSecrets follows a restore, and takes the same right. It returns the names of those that are still unreadable.
	ResealSecrets = LeaderCall[wire.Resealing, []string]{
		declare("Secret.Reseal", managesRights[wire.Resealing](acl.Write)).audited(func(q *wire.Resealing) action {
			return action{name: either(len(q.Keys) > 0, "secret unseal", ""), first: true}
		}),
	}

	// Inputs and TemplateData answer only for what their node runs.
	Inputs       = LeaderCall[wire.InputsQuery, wire.Inputs]{declare("Node.Inputs", nodeItself(func(q *wire.InputsQuery) string { return q.Node }))}
	TemplateData = LeaderCall[wire.TemplateQuery, wire.TemplateData]{
		declare("Node.TemplateData", nodeItself(func(q *wire.TemplateQuery) string { return q.Node })),
	}
)

func onSecret[Q any](level acl.Level, nameOf func(*Q) string) Right[Q] {
	return func(c *Caller, q *Q) error { return c.Need(acl.Secret, nameOf(q), level) }
}

func listsSecrets(c *Caller, _ *wire.SecretQuery) error { return c.NeedAny(acl.Secret, acl.Read) }

func seesSecret(c *Caller, s view.SecretStatus) bool { return c.Allows(acl.Secret, s.Name, acl.Read) }

// MayHaveInputs is the right to all that a template gives its containers: its secrets, and the rights of its policies.
// Whoever submits it or enters one of those could take them.
func MayHaveInputs(c *Caller, t *structs.Template) error {
	if c.IsUnlimited() {
		return nil
	}
	for _, name := range t.SecretNames() {
		if err := c.Need(acl.Secret, name, acl.Read); err != nil {
			return err
		}
	}
	granted, err := c.Policies.RightsOf(t.Resolved.PolicyIDs)
	if err == nil {
		err = c.NeedAllOf(granted)
	}
	if err != nil {
		return structs.Errorf(structs.CodeOf(err), "%v; the policies %q give that, and nobody passes on or borrows a right that they lack", err, t.Policies)
	}
	return nil
}

// mayEnter is for exec and cp. Later steps name a session that only its starter knows, but for a program's own terminal.
func mayEnter(c *Caller, step *wire.ExecStep) error {
	err := managesContainer(mayManage, func(s *wire.ExecStep) string { return s.Container })(c, step)
	container := c.Records.Container(step.Container)
	if err != nil || container == nil || !step.Starts() && step.Session != wire.TerminalSession {
		return err
	}
	switch t := c.Records.TemplateOf(container); {
	case container.Inputs != nil && (t == nil || container.Inputs.Refused): // nobody knows what it holds
		return c.Need(acl.ACL, "", acl.Write)
	case t != nil:
		return MayHaveInputs(c, t)
	}
	return nil
}
