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

var _ = declare(sectionCatalog,
	command{
		name: "kv put", arguments: "KEY [VALUE|@FILE|-]", summary: "Write a key", setup: kvPut,
		examples: []string{"muster kv put web/greeting hello", "muster kv put web/config @config.json"},
	},
	command{
		name: "kv delete", arguments: "[KEY]", summary: "Delete a key, or all under a prefix", setup: kvDelete,
		examples: []string{"muster kv delete web/greeting", "muster kv delete -recurse web/"},
	},
)

// casFlags returns a function that gives the index to compare, or nil, once the flags are read.
func (in *invocation) casFlags() func() (*uint64, error) {
	cas := in.flags.Bool("cas", false, "act only if the key's ModifyIndex is -modify-index")
	index := in.flags.Uint64("modify-index", 0, "the `index` for -cas; 0 means that the key must not exist")
	return func() (*uint64, error) {
		switch {
		case *cas:
			return index, nil
		case in.given("modify-index") != nil:
			return nil, in.misused("-modify-index needs -cas")
		}
		return nil, nil
	}
}

func kvPut(in *invocation) action {
	var entry api.Entry
	in.flags.Uint64Var(&entry.Flags, "flags", 0, "a `number` to store beside the value")
	encoded, casIndex := in.flags.Bool("base64", false, "the value is given in base64"), in.casFlags()
	acquire, release := in.flags.Bool("acquire", false, "take the key's lock for -session"), in.flags.Bool("release", false, "give up -session's lock")
	session := in.flags.String("session", "", "the session's `ID`")
	return in.connect(1, 2, func() (err error) {
		var condition api.Precondition
		if condition.Index, err = casIndex(); err != nil {
			return err
		}
		success, failure := "Data written to", "its ModifyIndex is not the one given"
		switch {
		case (*acquire || *release) != (*session != "") || *acquire && *release:
			return in.misused("-session goes with one of -acquire and -release")
		case *acquire:
			condition.Acquire, success, failure = *session, "Lock acquired on", "another session holds its lock, or a lock delay runs"
		case *release:
			condition.Release, success, failure = *session, "Lock released on", "the session does not hold its lock"
		}
		if entry.Key, err = in.exactKey(api.Query{}); err == nil && len(in.args) == 2 {
			entry.Value, err = in.readData(in.args[1])
		}
		if err == nil && *encoded {
			entry.Value, err = base64.StdEncoding.DecodeString(string(entry.Value))
		}
		if err != nil {
			return err
		}
		if done, err := in.client.PutKey(in.ctx, entry, condition); err != nil || !done {
			return cmp.Or(err, fmt.Errorf("did not write %q: %s", entry.Key, failure))
		}
		in.say("Success! %s: %s", success, oneLine(entry.Key))
		return nil
	})
}

func kvDelete(in *invocation) action {
	recurse, casIndex := in.flags.Bool("recurse", false, "delete every key that starts with KEY"), in.casFlags()
	return in.connect(0, 1, func() error {
		key := in.keyArgument()
		index, err := casIndex()
		switch {
		case err != nil:
			return err
		case *recurse && index != nil:
			return in.misused("-cas is for one key, so it cannot go with -recurse")
		case *recurse:
			if err := in.client.DeleteTree(in.ctx, key); err != nil {
				return err
			}
			in.say("Success! Deleted keys with prefix: %s", oneLine(key))
			return nil
		}
		if key, err = in.exactKey(api.Query{}); err != nil || key == "" {
			return cmp.Or(err, in.misused("name a key, or give -recurse"))
		}
		if done, err := in.client.DeleteKey(in.ctx, key, index); err != nil || !done {
			return cmp.Or(err, fmt.Errorf("did not delete %q: its ModifyIndex is not the one given", key))
		}
		in.say("Success! Deleted key: %s", oneLine(key))
		return nil
	})
}
