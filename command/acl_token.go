package command

import (
	"cmp"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster, append(tokenKind.commands(),
	command{
		name: "acl token clone", arguments: "[ID]", summary: "Add a token with another's rights", setup: cloneToken,
		examples: []string{"muster acl token clone 3f2a9c -description spare"},
	},
)...)

var tokenKind = aclKind[api.Token]{
	name: "token", list: (*api.Client).Tokens,
	create: (*api.Client).CreateToken, update: (*api.Client).UpdateToken, remove: (*api.Client).DeleteToken,
	exampleFlags: "-user ann -policy-name team -expires-ttl 720h", exampleName: "3f2a9c",
	identify: func(t *api.Token) api.Link {
		if t.AccessorID == structs.AnonymousID {
			return api.Link{ID: t.AccessorID, Name: structs.AnonymousSecret}
		}
		return api.Link{ID: t.AccessorID}
	},
	headings: []string{"AccessorID", "User", "Expires", "Rights", "Description"},
	row: func(t *api.Token) []string {
		return []string{t.AccessorID, cmp.Or(t.User, "-"), describeExpiry(t), describeLinks(t.Links, t.Roles...), t.Description}
	},
	show: func(t *table, token *api.Token) {
		t.row("AccessorID:", token.AccessorID)
		t.row("SecretID:", token.SecretID)
		t.row("User:", cmp.Or(token.User, token.AccessorID))
		t.row("Description:", token.Description)
		t.row("Expires:", describeExpiry(token))
		t.row("Rights:", describeLinks(token.Links, token.Roles...))
	},
	edits: func(in *invocation) func(*api.Token) error {
		user, description := textEdit(in, "user", "the `user` who owns what it submits"), textEdit(in, "description", "`text` that says what it is for")
		accessor, secret := textEdit(in, "accessor", "a `UUID` for its AccessorID"), textEdit(in, "secret", "a `UUID` for its SecretID")
		ttl := in.flags.Duration("expires-ttl", 0, "how long it works (default for ever)")
		links, roles := linksEdit(in), linkEdit(in, "role")
		return func(t *api.Token) error {
			user(&t.User)
			description(&t.Description)
			fixed := t.AccessorID
			if accessor(&t.AccessorID); fixed != "" && !strings.EqualFold(fixed, t.AccessorID) {
				return in.misused("a token's AccessorID cannot change; remove -accessor, or create another token")
			}
			secret(&t.SecretID)
			links(&t.Links)
			roles(&t.Roles)
			t.ExpirationTTL = api.Duration(*ttl)
			return nil
		}
	},
}

func describeExpiry(t *api.Token) string {
	if t.ExpirationTime.IsZero() {
		return "never"
	}
	return t.ExpirationTime.Local().Format(time.DateTime)
}

func cloneToken(in *invocation) action {
	_, show := tokenKind.printer(in)
	description := in.flags.String("description", "", "`text` that says what the new token is for")
	return tokenKind.withRecord(in, func(original *api.Token) error {
		return show(in.client.CloneToken(in.ctx, original.AccessorID, *description))
	})
}
