package command

import (
	"fmt"
	"strings"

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
