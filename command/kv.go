package command

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/muster-cluster/muster/api"
)

var _ = declare(sectionCatalog,
	command{name: "kv get", arguments: "[KEY]", summary: "Print a value, or list keys", run: kvGet},
	command{name: "kv put", arguments: "KEY [VALUE|@FILE|-]", summary: "Write a key", run: kvPut},
	command{name: "kv delete", arguments: "[KEY]", summary: "Delete a key, or all under a prefix", run: kvDelete},
)

// maxDataBytes bounds what is read from a file or a pipe.
const maxDataBytes = 1 << 30

// keyArgument drops a leading slash, as Consul's command line does.
func (in *invocation) keyArgument() string {
	if len(in.args) == 0 {
		return ""
	}
	return strings.TrimPrefix(in.args[0], "/")
}

// readData returns a file's content for "@FILE", standard input for "-", and otherwise the argument itself.
func (in *invocation) readData(argument string) ([]byte, error) {
	source := in.stdin
	if path, named := strings.CutPrefix(argument, "@"); named {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	} else if argument != "-" {
		return []byte(argument), nil
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDataBytes+1))
	if len(data) > maxDataBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", argument, maxDataBytes)
	}
	return data, err
}

func kvGet(in *invocation) error {
	asJSON, q := in.jsonFlag(), in.staleFlag()
	encode := in.flags.Bool("base64", false, "print values in base64")
	detailed := in.flags.Bool("detailed", false, "also print flags, indexes and the session")
	recurse := in.flags.Bool("recurse", false, "print every key that starts with KEY")
	keysOnly := in.flags.Bool("keys", false, "list the keys that start with KEY, without values")
	separator := in.flags.String("separator", "/", "with -keys, cut each key after this `text`")
	if err := in.connect(0, 1); err != nil {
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
			in.say("%s%s", label, value)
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
		for i, e := range entries {
			if *detailed && i > 0 {
				in.say("")
			}
			show(e, e.Key+":")
		}
		return err
	case key == "":
		return in.misused("name a key, or give -recurse or -keys")
	}
	switch entry, _, err := in.client.Key(in.ctx, key, *q); {
	case err != nil:
		return err
	case entry == nil:
		return fmt.Errorf("no key exists at %q; -keys lists those that start with it", key)
	case *asJSON:
		return printJSON(in.stdout, entry)
	default:
		show(*entry, "")
		return nil
	}
}

func (in *invocation) printEntry(e api.Entry, value string) {
	number := func(n uint64) string { return strconv.FormatUint(n, 10) }
	for _, field := range [][2]string{
		{"CreateIndex", number(e.CreateIndex)}, {"Flags", number(e.Flags)}, {"Key", e.Key}, {"LockIndex", number(e.LockIndex)},
		{"ModifyIndex", number(e.ModifyIndex)}, {"Session", cmp.Or(e.Session, "-")}, {"Value", value},
	} {
		in.say("%-16s %s", field[0], field[1])
	}
}

// casFlags returns a function that gives the index to compare, or nil, once the flags are read.
func (in *invocation) casFlags() func() (*uint64, error) {
	cas := in.flags.Bool("cas", false, "act only if the key's ModifyIndex is -modify-index")
	index := in.flags.Uint64("modify-index", 0, "the `index` for -cas; 0 means that the key must not exist")
	return func() (*uint64, error) {
		switch {
		case *cas:
			return index, nil
		case *index != 0:
			return nil, in.misused("-modify-index needs -cas")
		}
		return nil, nil
	}
}

func kvPut(in *invocation) (err error) {
	var entry api.Entry
	in.flags.Uint64Var(&entry.Flags, "flags", 0, "a `number` to store beside the value")
	encoded, casIndex := in.flags.Bool("base64", false, "the value is given in base64"), in.casFlags()
	acquire, release := in.flags.Bool("acquire", false, "take the key's lock for -session"), in.flags.Bool("release", false, "give up -session's lock")
	session := in.flags.String("session", "", "the session's `ID`")
	if err := in.connect(1, 2); err != nil {
		return err
	}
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
	if entry.Key = in.keyArgument(); len(in.args) == 2 {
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
	in.say("Success! %s: %s", success, entry.Key)
	return nil
}

func kvDelete(in *invocation) error {
	recurse, casIndex := in.flags.Bool("recurse", false, "delete every key that starts with KEY"), in.casFlags()
	if err := in.connect(0, 1); err != nil {
		return err
	}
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
		in.say("Success! Deleted keys with prefix: %s", key)
		return nil
	case key == "":
		return in.misused("name a key, or give -recurse")
	}
	if done, err := in.client.DeleteKey(in.ctx, key, index); err != nil || !done {
		return cmp.Or(err, fmt.Errorf("did not delete %q: its ModifyIndex is not the one given", key))
	}
	in.say("Success! Deleted key: %s", key)
	return nil
}
