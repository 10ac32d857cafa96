package config

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/internal/hcl1"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

const maxFileBytes = 8 << 20

// consulKeys holds the keys that differ from their flags. Any other flag's key is its name with underscores.
var consulKeys = map[string]string{
	"node": "node_name", "bind": "bind_addr", "advertise": "advertise_addr", "client": "client_addr", "join": "start_join",
	"recursor": "recursors", "http-port": "ports.http", "https-port": "ports.https", "grpc-port": "ports.grpc",
	"dns-port": "ports.dns", "serf-lan-port": "ports.serf_lan", "server-port": "ports.server",
	"sidecar-min-port": "ports.sidecar_min_port", "sidecar-max-port": "ports.sidecar_max_port",
}

func keyOf(flagName string) string {
	return cmp.Or(consulKeys[flagName], strings.ReplaceAll(flagName, "-", "_"))
}

// mayBeBlank are the flags for which Consul's files write "" to mean the default.
var mayBeBlank = []string{"advertise", "node", "alt-domain"}

// reader takes in the value of one key.
type reader func(hcl1.Value) error

// readers returns a reader for each key. A key inside a block has the block's name and a dot before it.
func (l *loader) readers() map[string]reader {
	readers := l.dnsReaders()
	maps.Copy(readers, l.addressReaders())
	readers["acl.tokens.default"] = scalar(into(&l.DefaultToken, asIs))
	readers["acl_token"] = readers["acl.tokens.default"]
	for _, key := range definitionKeys {
		readers[key] = func(v hcl1.Value) error { return l.readDefinition(l.file, v) }
	}
	for key, verdict := range consulOnly {
		readers[key] = func(v hcl1.Value) error {
			l.foreign = append(l.foreign, foreignSetting{key, l.file, v, verdict})
			return nil
		}
	}
	l.flags.VisitAll(func(f *flag.Flag) { readers[keyOf(f.Name)] = l.flagReader(f) })
	readers["ui_config.enabled"] = readers["ui"]
	return readers
}

func (l *loader) flagReader(f *flag.Flag) reader {
	return func(v hcl1.Value) error {
		values := []hcl1.Value{v}
		if isRepeatable(f) {
			values = flatten(v)
		}
		for _, value := range values {
			if value.Kind == hcl1.String && value.Text == "" && slices.Contains(mayBeBlank, f.Name) {
				continue
			}
			if err := scalar(func(text string) error { return l.set(f.Name, text) })(value); err != nil {
				return err
			}
		}
		return nil
	}
}

// flatten gives the items of a list, and the pairs of a block as KEY:VALUE.
func flatten(v hcl1.Value) (values []hcl1.Value) {
	if v.Kind != hcl1.List && v.Kind != hcl1.Object {
		return []hcl1.Value{v}
	}
	for _, item := range v.Items {
		if v.Kind == hcl1.List {
			values = append(values, flatten(item)...)
		} else {
			item.Text = item.Key + ":" + item.Text
			values = append(values, item)
		}
	}
	return values
}

func scalar(set func(string) error) reader {
	return func(v hcl1.Value) error {
		if v.Kind == hcl1.List || v.Kind == hcl1.Object {
			return fmt.Errorf("give one value, not %s", v.Kind)
		}
		err := set(v.Text)
		if err != nil && err.Error() == "parse error" { // all that package flag says
			return fmt.Errorf("%q is not of the right kind; `muster agent -help` says what is", v.Text)
		}
		return err
	}
}

func (l *loader) readPath(path string) error { return hcl1.EachFile(path, l.readFile) }

func (l *loader) readFile(path string) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return err
	}
	return l.readText(path, text)
}

func (l *loader) readText(name string, text []byte) error {
	l.file = name
	root, err := hcl1.Parse(text)
	if err == nil {
		err = readBlock(l.readers(), "", root)
	}
	if at, ok := errors.AsType[*hcl1.Error](err); ok {
		return fmt.Errorf("%s:%d: %s", name, at.Line, at.Message)
	}
	return err
}

func readBlock(readers map[string]reader, prefix string, block hcl1.Value) error {
	for _, item := range block.Items {
		key := prefix + strings.ToLower(item.Key)
		var err error
		switch read := readers[key]; {
		case read != nil && item.Kind == hcl1.Null:
		case read != nil:
			err = read(item)
		case len(keysUnder(readers, key+".")) > 0:
			var blocks []hcl1.Value
			for blocks, err = item.Objects(); err == nil && len(blocks) > 0; blocks = blocks[1:] {
				err = readBlock(readers, key+".", blocks[0])
			}
		default:
			err = item.Errorf("%q is not a setting.%s", key, suggest(readers, prefix, item.Key))
		}
		if _, placed := errors.AsType[*hcl1.Error](err); placed {
			return err
		} else if err != nil {
			return item.Errorf("%s: %v", key, err)
		}
	}
	return nil
}

func suggest(readers map[string]reader, prefix, given string) string {
	if key := keyOf(strings.ReplaceAll(given, "_", "-")); prefix == "" && readers[key] != nil {
		return fmt.Sprintf(" In a file it is %q.", key)
	}
	return structs.DidYouMean(given, keysUnder(readers, prefix))
}

// keysUnder lists the names that may follow a prefix.
func keysUnder(readers map[string]reader, prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(readers)) {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}
