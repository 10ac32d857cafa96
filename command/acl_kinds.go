package command

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionCluster, policyKind.commands()...)

var policyKind = aclKind[api.Policy]{
	name: "policy", list: (*api.Client).Policies,
	create: (*api.Client).CreatePolicy, update: (*api.Client).UpdatePolicy, remove: (*api.Client).DeletePolicy,
	exampleFlags: "-name team -rules @team.hcl", exampleName: "team",
	identify: func(p *api.Policy) api.Link { return api.Link{ID: p.ID, Name: p.Name} },
	headings: []string{"Name", "ID", "Description"},
	row:      func(p *api.Policy) []string { return []string{p.Name, p.ID, p.Description} },
	show: func(t *table, p *api.Policy) {
		t.row("ID:", p.ID)
		t.row("Name:", p.Name)
		t.row("Description:", p.Description)
		t.row("Rules:")
		t.footer = strings.TrimRight(p.Rules, "\n")
	},
	edits: func(in *invocation) func(*api.Policy) error {
		name, description := textEdit(in, "name", "the policy's `name`"), textEdit(in, "description", "`text` that says what it is for")
		rules := in.flags.String("rules", "", "the `rules` themselves, @FILE to read them from a file, or - for standard input")
		return func(p *api.Policy) (err error) {
			name(&p.Name)
			if description(&p.Description); in.given("rules") != nil {
				p.Rules, err = in.readRules(*rules)
			}
			return err
		}
	},
}

func (in *invocation) readRules(source string) (string, error) {
	var (
		text []byte
		err  error
	)
	if path, isFile := strings.CutPrefix(source, "@"); isFile {
		text, err = textfile.Read(path, structs.MaxRulesBytes)
	} else if source == "-" {
		text, err = textfile.ReadFrom(in.stdin, structs.MaxRulesBytes)
	} else {
		return source, nil
	}
	if err == nil && strings.TrimSpace(string(text)) == "" {
		err = fmt.Errorf(`-rules %s is empty; for a policy that grants nothing, give -rules ""`, source)
	}
	return string(text), err
}

var _ = declare(sectionCluster, roleKind.commands()...)

var roleKind = aclKind[api.Role]{
	name: "role", list: (*api.Client).Roles,
	create: (*api.Client).CreateRole, update: (*api.Client).UpdateRole, remove: (*api.Client).DeleteRole,
	exampleFlags: "-name developer -policy-name team", exampleName: "developer",
	identify: func(r *api.Role) api.Link { return api.Link{ID: r.ID, Name: r.Name} },
	headings: []string{"Name", "ID", "Rights", "Description"},
	row:      func(r *api.Role) []string { return []string{r.Name, r.ID, describeLinks(r.Links), r.Description} },
	show: func(t *table, r *api.Role) {
		t.row("ID:", r.ID)
		t.row("Name:", r.Name)
		t.row("Description:", r.Description)
		t.row("Rights:", describeLinks(r.Links))
	},
	edits: func(in *invocation) func(*api.Role) error {
		name, description := textEdit(in, "name", "the role's `name`"), textEdit(in, "description", "`text` that says what it is for")
		links := linksEdit(in)
		return func(r *api.Role) error {
			name(&r.Name)
			description(&r.Description)
			links(&r.Links)
			return nil
		}
	},
}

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
