package fsm

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// AllSecrets is the topic of every secret.
var AllSecrets = Topic{kindList, "secrets"}

var (
	secrets = newTable("secrets", func(s *structs.Secret) string { return s.Name }, func(tx *tx, _ *structs.Secret) { tx.touch(AllSecrets) }).from(structs.Format2)

	revisionsWithSecrets = revisions.by(func(r *structs.Revision) string {
		if len(r.Template.SecretNames())+len(r.Template.Resolved.TemplateSecrets) == 0 {
			return ""
		}
		return revisionKey(r.Application, r.Number)
	})
)

// Secret returns the named one, sealed, or nil.
func (s *State) Secret(name string) *structs.Secret { return secrets.get(s, name) }

// Secrets returns those whose names start with prefix, in order.
func (s *State) Secrets(prefix string) []*structs.Secret { return secrets.list(s, prefix) }

// SecretVersions sums up the present versions of the secrets that a template's containers get. It is empty if there are none.
func (s *State) SecretVersions(t *structs.Template) string {
	names := t.ProcessSecretNames()
	if len(names) == 0 {
		return ""
	}
	versions := structs.Each(names, func(name string) string { return cmp.Or(s.Secret(name), &structs.Secret{}).Version })
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, versions)))
}

// revisionsUsing returns the revisions that name a secret.
func (s *State) revisionsUsing(name string) []*structs.Revision {
	return slices.DeleteFunc(revisionsWithSecrets.list(s, ""), func(r *structs.Revision) bool {
		return !slices.Contains(r.Template.SecretNames(), name) && !slices.Contains(r.Template.Resolved.TemplateSecrets, name)
	})
}

// touchUsers is for a change of a secret's value, which an application's status shows.
func touchUsers(tx *tx, name string) {
	for _, r := range tx.revisionsUsing(name) {
		touchApplication(tx, r.Application)
	}
}

// SaveSecret stores a value that the leader has sealed. It returns the secret without that.
var SaveSecret = newCommand(108, "save a secret", structs.Format2, func(tx *tx, in *wire.SecretSaving) (view.SecretStatus, error) {
	secret, before := &in.Secret, cmp.Or(tx.Secret(in.Secret.Name), &structs.Secret{})
	switch {
	case in.Expect != nil && *in.Expect == "" && before.Version != "":
		return view.SecretStatus{}, structs.Errorf(structs.Conflict, "secret %q exists already", secret.Name)
	case in.Expect != nil && *in.Expect != before.Version:
		return view.SecretStatus{}, structs.Errorf(structs.Conflict, "secret %q has changed since version %s; read it again", secret.Name, *in.Expect)
	case before.Version == "" && secrets.size(tx.State) >= structs.MaxSecrets:
		return view.SecretStatus{}, structs.Errorf(structs.Conflict, "the cluster has %d secrets, which is the limit; delete some", structs.MaxSecrets)
	case before.Version == secret.Version:
		return StatusOfSecret(before), nil
	}
	secret.UpdatedAt, secret.Author = tx.now, tx.author
	secrets.put(tx, secret)
	touchUsers(tx, secret.Name)
	return StatusOfSecret(secret), nil
})

// StatusOfSecret leaves Unreadable to whoever has the keys.
func StatusOfSecret(s *structs.Secret) view.SecretStatus {
	return view.SecretStatus{Name: s.Name, Version: s.Version, UpdatedAt: s.UpdatedAt, Author: s.Author, Encrypted: s.KeyID != ""}
}

// DeleteSecret refuses one without which some application could not start another container, unless it is forced.
var DeleteSecret = newCommand(109, "delete a secret", structs.Format2, func(tx *tx, in *wire.SecretDeletion) (structs.None, error) {
	secret := tx.Secret(in.Name)
	if secret == nil {
		return structs.None{}, structs.Errorf(structs.NotFound, "there is no secret %.200q; `muster secret list` lists them", in.Name)
	}
	for _, r := range tx.revisionsUsing(in.Name) {
		if app := tx.Application(r.Application); !in.Force && app.Revision == r.Number && (app.Unfinished() || app.Scheduled() || app.Idle && !app.Stopped) {
			return structs.None{}, structs.Errorf(structs.Conflict, "secret %q is used by %s %q, whose next container would wait for it; change or stop that, or give -force", in.Name, app.Kind, app.Name)
		}
	}
	secrets.remove(tx, secret)
	touchUsers(tx, in.Name)
	return structs.None{}, nil
})

// ResealSecrets changes the key of each that still has the same value.
var ResealSecrets = newCommand(110, "seal secrets anew", structs.Format2, func(tx *tx, in *[]structs.Secret) (structs.None, error) {
	for _, resealed := range *in {
		if secret := secrets.edit(tx, resealed.Name); secret != nil && secret.Version == resealed.Version {
			secret.KeyID, secret.Sealed = resealed.KeyID, resealed.Sealed
			secrets.put(tx, secret)
		}
	}
	return structs.None{}, nil
})

// inspectInputs works out the versions once for each revision.
func (s *State) inspectInputs(status *view.ApplicationStatus, c *structs.Container, versions map[int]string) {
	if c.Inputs == nil || c.Grant != nil || c.Revision == 0 {
		return
	}
	if _, known := versions[c.Revision]; !known {
		versions[c.Revision] = s.SecretVersions(s.Template(c.Application, c.Revision))
	}
	status.InspectInputs(c, versions[c.Revision])
}
