package catalog

import (
	"bytes"
	"cmp"
	"io"
	"testing"
	"time"

	consul "github.com/hashicorp/consul/api"

	. "github.com/muster-cluster/muster/e2e/harness"
)

func TestConsulClientManagesRightsAndServers(t *testing.T) {
	t.Parallel()
	dev := StartDev(t, WithKeys(Keygen(t)), WithoutWork)
	client := consulClient(dev)
	acl := client.ACL()

	policy, _, err := acl.PolicyCreate(&consul.ACLPolicy{Name: "team", Rules: `key_prefix "" { policy = "read" }`}, nil)
	Must(t, err)
	policy.Description = "changed"
	_, _, err = acl.PolicyUpdate(policy, nil)
	Must(t, err)
	policy, _, err = acl.PolicyReadByName("team", nil)
	Must(t, err)
	Must(t, Equal(policy.Description, "changed"))
	role, _, err := acl.RoleCreate(&consul.ACLRole{Name: "reader", Policies: []*consul.ACLRolePolicyLink{{Name: "team"}}}, nil)
	Must(t, err)
	_, _, err = acl.RoleUpdate(role, nil)
	Must(t, err)
	token, _, err := acl.TokenCreate(&consul.ACLToken{Roles: []*consul.ACLTokenRoleLink{{ID: role.ID}}, ExpirationTTL: time.Hour}, nil)
	Must(t, err)
	_, _, err = acl.TokenUpdate(token, nil)
	Must(t, err)
	clone, _, err := acl.TokenClone(token.AccessorID, "copy", nil)
	Must(t, err)
	self, _, err := acl.TokenReadSelf(&consul.QueryOptions{Token: clone.SecretID})
	Must(t, err)
	Must(t, Equal([]string{self.Description, self.Roles[0].Name}, []string{"copy", "reader"}))

	snapshot, _, err := client.Snapshot().Save(nil)
	Must(t, err)
	saved, err := io.ReadAll(snapshot)
	Must(t, cmp.Or(err, snapshot.Close()))
	_, err = acl.TokenDelete(clone.AccessorID, nil)
	Must(t, err)
	tokens, _, err := acl.TokenList(nil)
	Must(t, cmp.Or(err, Equal(len(tokens), 2)))
	Must(t, client.Snapshot().Restore(nil, bytes.NewReader(saved)))
	tokens, _, err = acl.TokenList(nil)
	Must(t, cmp.Or(err, Equal(len(tokens), 2))) // the deleted one does not come back

	peers, err := client.Operator().RaftGetConfiguration(nil)
	Must(t, err)
	Must(t, Equal([]any{peers.Servers[0].Node, peers.Servers[0].Leader}, []any{dev.Name, true}))
	health, err := client.Operator().AutopilotServerHealth(nil)
	Must(t, err)
	Must(t, Equal([]any{health.Healthy, health.Servers[0].Name}, []any{true, dev.Name}))
}
