package digest

import (
	"maps"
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
