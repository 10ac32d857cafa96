package e2e

import (
	"bytes"
	"cmp"
	"io"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"
)

func TestConsulClientManagesRightsAndServers(t *testing.T) {
	t.Parallel()
	dev := startDev(t, withKeys(keygen(t)), withoutWork)
	client := dev.consulClient()
	acl := client.ACL()

	policy, _, err := acl.PolicyCreate(&consul.ACLPolicy{Name: "team", Rules: `key_prefix "" { policy = "read" }`}, nil)
	must(t, err)
	policy.Description = "changed"
	_, _, err = acl.PolicyUpdate(policy, nil)
	must(t, err)
	policy, _, err = acl.PolicyReadByName("team", nil)
	must(t, err)
	must(t, equal(policy.Description, "changed"))
	role, _, err := acl.RoleCreate(&consul.ACLRole{Name: "reader", Policies: []*consul.ACLRolePolicyLink{{Name: "team"}}}, nil)
	must(t, err)
	_, _, err = acl.RoleUpdate(role, nil)
	must(t, err)
	token, _, err := acl.TokenCreate(&consul.ACLToken{Roles: []*consul.ACLTokenRoleLink{{ID: role.ID}}, ExpirationTTL: time.Hour}, nil)
	must(t, err)
	_, _, err = acl.TokenUpdate(token, nil)
	must(t, err)
	clone, _, err := acl.TokenClone(token.AccessorID, "copy", nil)
	must(t, err)
	self, _, err := acl.TokenReadSelf(&consul.QueryOptions{Token: clone.SecretID})
	must(t, err)
	must(t, equal([]string{self.Description, self.Roles[0].Name}, []string{"copy", "reader"}))

	snapshot, _, err := client.Snapshot().Save(nil)
	must(t, err)
	saved, err := io.ReadAll(snapshot)
	must(t, cmp.Or(err, snapshot.Close()))
	_, err = acl.TokenDelete(clone.AccessorID, nil)
	must(t, err)
	tokens, _, err := acl.TokenList(nil)
	must(t, cmp.Or(err, equal(len(tokens), 2)))
	must(t, client.Snapshot().Restore(nil, bytes.NewReader(saved)))
	tokens, _, err = acl.TokenList(nil)
	must(t, cmp.Or(err, equal(len(tokens), 2))) // the deleted one does not come back

	peers, err := client.Operator().RaftGetConfiguration(nil)
	must(t, err)
	must(t, equal([]any{peers.Servers[0].Node, peers.Servers[0].Leader}, []any{dev.Name, true}))
	health, err := client.Operator().AutopilotServerHealth(nil)
	must(t, err)
	must(t, equal([]any{health.Healthy, health.Servers[0].Name}, []any{true, dev.Name}))
}
