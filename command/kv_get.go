package command

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCatalog,
	command{
		name: "kv get", arguments: "[KEY]", summary: "Print a value, or list keys", setup: kvGet,
		examples: []string{"muster kv get web/greeting", "muster kv get -keys web/"},
	},
)

// keyArgument drops a leading slash, as Consul's command line does.
func (in *invocation) keyArgument() string {
	if len(in.args) == 0 {
		return ""
	}
	return strings.TrimPrefix(in.args[0], "/")
}

// exactKey is keyArgument for one key. It keeps a leading slash if there is a key that has it.
func (in *invocation) exactKey(q api.Query) (string, error) {
	key := in.keyArgument()
	if len(in.args) == 0 || in.args[0] == key {
		return key, nil
	}
	switch entry, _, err := in.client.Key(in.ctx, in.args[0], q); {
	case entry != nil:
		return entry.Key, nil
	case api.CodeOf(err) == api.Denied:
		return key, nil
	default:
		return key, err
	}
}

func kvGet(in *invocation) action {
	asJSON, q := in.jsonFlag(), in.staleFlag()
	encode := in.flags.Bool("base64", false, "print values in base64")
	detailed := in.flags.Bool("detailed", false, "also print flags, indexes and the session")
	recurse := in.flags.Bool("recurse", false, "print every key that starts with KEY")
	keysOnly := in.flags.Bool("keys", false, "list the keys that start with KEY, without values")
	separator := in.flags.String("separator", "/", "with -keys, cut each key after this `text`")
	return in.connect(0, 1, func() error {
		if err := in.refuseUnused("without -keys, or with -recurse", "separator"); err != nil && (!*keysOnly || *recurse && *separator != "") {
			return err
		}
		if err := in.refuseUnused("with -keys, which prints no values", "base64", "detailed"); err != nil && *keysOnly {
			return err
		}
		key := in.keyArgument()
		show := func(e api.Entry, label string) {
			value := string(e.Value)
			if *encode {
				value = base64.StdEncoding.EncodeToString(e.Value)
			}
			if *detailed {
				in.printEntry(e, value)
			} else {
				in.printData(label + value)
			}
		}
		switch {
		case *keysOnly:
			if *recurse {
				*separator = ""
			}
			keys, _, err := in.client.Keys(in.ctx, key, *separator, *q)
			if err != nil {
				return err
			}
			return in.printLines(keys, *asJSON)
		case *recurse:
			entries, _, err := in.client.Tree(in.ctx, key, *q)
			if err == nil && *asJSON {
				return printJSON(in.stdout, entries)
			}
			in.printTree(entries, *detailed, show)
			return err
		}
		return in.printKey(*q, show)
	})
}

func (in *invocation) printTree(entries []api.Entry, detailed bool, show func(e api.Entry, label string)) {
	for i, e := range entries {
		if detailed && i > 0 {
			in.say("")
		}
		show(e, in.dataLine(e.Key)+":")
	}
}

func (in *invocation) printKey(q api.Query, show func(e api.Entry, label string)) error {
	key, err := in.exactKey(q)
	if err != nil || key == "" {
		return cmp.Or(err, in.misused("name a key, or give -recurse or -keys"))
	}
	switch entry, _, err := in.client.Key(in.ctx, key, q); {
	case err != nil:
		return err
	case entry == nil:
		return fmt.Errorf("no key exists at %q; -keys lists those that start with it", key)
	case in.asJSON:
		return printJSON(in.stdout, entry)
	default:
		show(*entry, "")
		return nil
	}
}

func (in *invocation) printEntry(e api.Entry, value string) {
	number := func(n uint64) string { return strconv.FormatUint(n, 10) }
	for _, field := range [][2]string{
		{"CreateIndex", number(e.CreateIndex)}, {"Flags", number(e.Flags)}, {"Key", in.dataLine(e.Key)}, {"LockIndex", number(e.LockIndex)},
		{"ModifyIndex", number(e.ModifyIndex)}, {"Session", cmp.Or(e.Session, "-")}, {"Value", value},
	} {
		in.printData(fmt.Sprintf("%-16s %s", field[0], field[1]))
	}
}
