package command

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/muster-cluster/muster/api"
	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
)

var _ = declare(sectionWork,
	command{
		name: "secret put", arguments: "SECRET [VALUE]", summary: "Set a secret, to VALUE, @FILE, or else what you type or pipe in", setup: putSecret,
		examples: []string{"muster secret put shop/db", "muster secret put shop/tls @shop.key", "muster secret put shop/db < password.txt"},
	},
	command{
		name: "secret get", arguments: "SECRET", summary: "Print a secret's value", setup: getSecret,
		examples: []string{"muster secret get shop/db"},
	},
	command{
		name: "secret list", arguments: "[PREFIX]", summary: "List the secrets, without their values", setup: listSecrets,
		examples: []string{"muster secret list shop/"},
	},
	command{
		name: "secret delete", arguments: "SECRET", summary: "Delete a secret", setup: deleteSecret,
		examples: []string{"muster secret delete shop/db"},
	},
	command{
		name: "secret unseal", arguments: "FILE", summary: "Open the secrets of another cluster's snapshot with its server.key", setup: unsealSecrets,
		examples: []string{"muster secret unseal old/server.key"},
	},
)

const unencrypted = "this cluster has no keys, so it stores secrets unencrypted, and any caller may read them"

func putSecret(in *invocation) action {
	raw := in.flags.Bool("raw", false, "keep every byte; otherwise a text is stored as plain UTF-8, and one of one line loses its line end")
	in.jsonFlag()
	return in.connect(1, 2, func() error {
		if err := structs.ValidateSecretName(in.args[0]); err != nil {
			return err
		}
		value, err := in.readSecretValue(append(in.args, "-")[1], *raw)
		if err != nil {
			return err
		}
		status, err := in.client.PutSecret(in.ctx, in.args[0], value, nil)
		if err != nil {
			return err
		} else if !status.Encrypted {
			in.warn(unencrypted)
		}
		if err = announce(in, status); err == nil {
			in.say("secret %s: stored %s", status.Name, structs.Plural(len(value), "byte"))
		}
		return err
	})
}

// readSecretValue gives a password the same bytes however its file was saved.
func (in *invocation) readSecretValue(argument string, raw bool) ([]byte, error) {
	if stdin := int(os.Stdin.Fd()); argument == "-" && term.IsTerminal(stdin) {
		fmt.Fprint(in.stderr, "Value (not shown): ")
		defer fmt.Fprintln(in.stderr)
		return term.ReadPassword(stdin)
	}
	value, err := in.readData(argument)
	if text, notText := textfile.ToUTF8(value); !raw && notText == nil && utf8.Valid(text) && !bytes.ContainsRune(text, 0) {
		value = text
		if line := bytes.TrimRight(text, "\r\n"); !bytes.ContainsAny(line, "\r\n") {
			value = line
		}
	}
	return value, err
}

func getSecret(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(1, 1, func() error {
		secret, err := in.client.Secret(in.ctx, in.args[0])
		switch {
		case err != nil:
		case *asJSON:
			err = printJSON(in.stdout, secret)
		case isTerminal(in.stdout):
			in.printData(string(secret.Value))
		default:
			_, err = in.stdout.Write(secret.Value)
		}
		return err
	})
}

func listSecrets(in *invocation) action {
	asJSON := in.jsonFlag()
	return in.connect(0, 1, func() error {
		secrets, _, err := in.client.Secrets(in.ctx, append(in.args, "")[0], api.Query{})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(in.stdout, secrets)
		case len(secrets) == 0:
			in.say("There are no such secrets that you may read; `muster secret put` sets one.")
			return nil
		}
		t := newTable(in.stdout, "Secret", "Age", "Author", "Note")
		defer t.end()
		for _, s := range secrets {
			note := ""
			if s.Unreadable {
				note = "encrypted with another cluster's key; see `muster secret unseal`"
			} else if !s.Encrypted {
				note = "not encrypted"
			}
			t.row(s.Name, age(s.UpdatedAt), cmp.Or(s.Author, "-"), note)
		}
		return nil
	})
}

func deleteSecret(in *invocation) action {
	force := in.flags.Bool("force", false, "delete it even if a fleet or job uses it")
	return in.connect(1, 1, func() error {
		err := in.client.DeleteSecret(in.ctx, in.args[0], *force)
		if err == nil {
			in.say("secret %s: deleted", in.args[0])
		}
		return err
	})
}

func unsealSecrets(in *invocation) action {
	return in.connect(1, 1, func() error {
		oldKeys, err := loadWrappingKeys(in.args[0])
		if err == nil {
			err = in.unseal(oldKeys)
		}
		if err == nil {
			in.say("This cluster can open every secret.")
		}
		return err
	})
}

// loadWrappingKeys takes from a server.key only what opens secrets. It returns nil for "".
func loadWrappingKeys(path string) ([][]byte, error) {
	if path == "" {
		return nil, nil
	}
	ring, err := keys.Load(path)
	if err != nil {
		return nil, err
	} else if !ring.IsServer() {
		return nil, fmt.Errorf("%s is a node's key, which opens no secret; give the server.key", path)
	}
	return structs.Each(ring.WrappingKeys(), func(key keys.WrappingKey) []byte { return key }), nil
}

func (in *invocation) unseal(oldKeys [][]byte) error {
	unreadable, err := in.client.UnsealSecrets(in.ctx, oldKeys)
	if err != nil || len(unreadable) == 0 {
		return err
	}
	return fmt.Errorf("this cluster cannot open %s, and containers that need them wait; give the server.key that they were saved under "+
		"to `muster secret unseal`, or set them again:\n  %s", structs.Plural(len(unreadable), "secret"), strings.Join(unreadable, "\n  "))
}
