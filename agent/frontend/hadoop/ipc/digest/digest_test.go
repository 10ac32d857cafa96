package digest

import (
	"maps"
	"strings"
	"testing"
)

func TestProofsOfTheRFCsExample(t *testing.T) {
	e := Exchange{
		User: "chris", Password: "secret", Realm: "elwood.innosoft.com", URI: "imap/elwood.innosoft.com",
		Nonce: "OA6MG9tEQGm2hh", ClientNonce: "OA6MHXh6VqTrRk",
	}
	if client, server := e.ClientProof(), e.ServerProof(); client != "d388dad90d4bbd760a152321f2143af7" || server != "ea40f60335c427b5527b84dbabcdfffd" {
		t.Errorf("got the proofs %s and %s", client, server)
	}
}

func TestParse(t *testing.T) {
	for message, want := range map[string]map[string]string{
		`a=1, B = "x,\"y=" ,,c=`: {"a": "1", "b": `x,"y=`, "c": ""},
		`a`:                      nil,
		`a="1`:                   nil,
		`a="1\`:                  nil,
		`a=1,A=2`:                nil,
	} {
		if got, err := Parse(message); !maps.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("Parse(%q) = %v, %v; want %v", message, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{Challenge("default", "n"), `username="YW5u", cnonce="a\"b\\",nc = 00000001`, `a="`, `a=1,A=2`, `,,=`, `a="b"c=d`} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	f.Fuzz(func(t *testing.T, message string) {
		directives, err := Parse(message)
		if err != nil {
			return
		}
		var written strings.Builder
		for name, value := range directives {
			written.WriteString(name + `="` + escape.Replace(value) + `",`)
		}
		if again, err := Parse(written.String()); err != nil || !maps.Equal(again, directives) {
			t.Errorf("%q is read as %q, %v, and not %q", written.String(), again, err, directives)
		}
	})
}
