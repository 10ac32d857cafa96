package command

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/structs"
)

// withRecord is connect for a command that acts on the record that an argument names or, as in Consul, a flag.
func (k aclKind[T]) withRecord(in *invocation, run func(*T) error) action {
	var wanted string
	in.flags.StringVar(&wanted, "id", "", "the "+k.name+"'s `ID`, or its start")
	self, naming := false, []string{"id", "accessor-id", "self"}
	if k.name == "token" {
		in.flags.StringVar(&wanted, "accessor-id", "", "the same as -id")
		in.flags.BoolVar(&self, "self", false, "the token that this command sends")
	} else if in.flags.Lookup("name") == nil { // an update has one, which beside another name renames
		naming = append(naming, "name")
		in.flags.String("name", "", "the "+k.name+"'s `name`")
	}
	return in.connect(0, 1, func() error {
		record, err := k.named(in, wanted, self, naming)
		if err != nil {
			return err
		}
		return run(record)
	})
}

func (k aclKind[T]) named(in *invocation, wanted string, self bool, naming []string) (*T, error) {
	if err := in.refuseTwoNames(k.name, naming...); err != nil {
		return nil, err
	}
	if name := in.flags.Lookup("name"); self {
		wanted = api.SelfToken
	} else if len(in.args) > 0 {
		wanted = in.args[0]
	} else if name != nil {
		wanted = cmp.Or(wanted, name.Value.String())
	}
	if wanted == "" {
		return nil, in.misused("say which %s", k.name)
	}
	if k.name == "token" && wanted == api.SelfToken {
		token, err := in.client.Token(in.ctx, wanted)
		return any(token).(*T), err
	}
	return k.find(in, wanted)
}

func (k aclKind[T]) find(in *invocation, wanted string) (*T, error) {
	records, err := k.list(in.client, in.ctx)
	if err != nil {
		return nil, err
	}
	var (
		names   []string
		matches []*T
	)
	for _, record := range records {
		link := k.identify(record)
		if names = append(names, link.Name); strings.EqualFold(link.Name, wanted) {
			return record, nil
		} else if strings.HasPrefix(link.ID, wanted) && len(wanted) >= shortestID {
			matches = append(matches, record)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("there is no such %s; `muster acl %[1]s list` shows them.%s", k.name, structs.DidYouMean(wanted, names))
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%d IDs start with %q; give more of it", len(matches), wanted)
}

// shortestID keeps a mistyped name from matching the start of an ID.
const shortestID = 6
