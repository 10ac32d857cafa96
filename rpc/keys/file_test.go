package keys

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/compat"
	"github.com/muster-cluster/muster/internal/testutil"
)

func load(t *testing.T, text string) (*Ring, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "muster.key")
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestFileSurvivesAnEditor(t *testing.T) {
	server, _ := New().Rotate()
	for _, ring := range []*Ring{server, server.ForNodes()} {
		text := string(ring.File())
		for name, saved := range map[string]string{
			"as written":    text,
			"Windows":       "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"indented":      strings.ReplaceAll(text, "\n", "\n\n\t"),
			"no final line": strings.TrimSpace(text),
		} {
			if got, err := load(t, saved); err != nil || string(got.File()) != text {
				t.Errorf("%s: read differently: %v", name, err)
			}
		}
	}
}

func TestBadFileIsRefusedWithoutShowingIt(t *testing.T) {
	ring := New()
	text, secret := string(ring.File()), encode(ring.active.stored())
	for name, tc := range map[string]struct{ text, want string }{
		"empty":         {"", "not a key file"},
		"bare secret":   {secret, "not a key file"},
		"ca.pem":        {string(ring.CA()), "not a key file"},
		"newer":         {strings.Replace(text, "muster-key 1", "muster-key 3", 1), "run a newer muster"},
		"other role":    {strings.Replace(text, "1 server", "1 node", 1), "line 3 is damaged"},
		"cut short":     {strings.Replace(text, secret, secret[:44], 1), "line 3 is damaged"},
		"altered":       {strings.Replace(text, secret, "AAAAAAAA"+secret[8:], 1), "line 3 is damaged"},
		"two active":    {text + "active " + secret, "line 4 is a second active key"},
		"none active":   {strings.Replace(text, "\nactive", "\nnext", 1), "no active key"},
		"unknown state": {text + "old " + secret, "line 4 is damaged"},
	} {
		if _, err := load(t, tc.text); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), secret[8:24]) {
			t.Errorf("%s: %v, want %q", name, err, tc.want)
		}
	}
}

// A change here would split every cluster in the middle of an upgrade.
func TestDerivationIsFixed(t *testing.T) {
	ring := newRing(serverGeneration(make([]byte, secretBytes)), nil, nil)
	got := []string{ring.IDs()[0], ring.AdminToken(), encode(ring.GossipKeys()[0])}
	if want := []string{"daaf5467b423", "963bc7fc-4dfd-43e0-9aa7-682ad5123bf8", "3oxv1MYob9hadCryz5jzufsL7Uwd4Eh2OzNNhBLOYhDzaW9n"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for ring, step := New(), Step(0); step != Retired; ring, step = ring.Rotate() {
		f.Add(string(ring.File()))
		f.Add(string(ring.ForNodes().File()))
	}
	f.Fuzz(func(t *testing.T, text string) {
		ring, err := parse(text)
		if err != nil {
			return
		}
		if again, err := parse(string(ring.File())); err != nil || !slices.Equal(again.File(), ring.File()) {
			t.Errorf("a ring that was read does not survive being written: %v", err)
		}
	})
}

func TestCompatibleKeyFiles(t *testing.T) {
	compat.Fixture{Name: "keys", Format: fileVersion, Write: writeRotation, Read: readRotation}.Check(t)
}

// writeRotation writes a cluster's keys as they are before a rotation, and after its first two steps.
func writeRotation(t *testing.T, dir string) {
	ring := New()
	for step := range 3 {
		for role, r := range map[string]*Ring{roleServer: ring, roleNode: ring.ForNodes()} {
			testutil.Must(t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d.key", role, step)), r.File(), 0o600))
		}
		ring, _ = ring.Rotate()
	}
}

// readRotation digests all that follows from each file, since builds that derived it differently could not talk.
func readRotation(t *testing.T, dir string) (lines []string) {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.key")) // the pattern is sound
	for _, path := range paths {
		ring, err := Load(path)
		testutil.Must(t, err)
		note := func(what string, data []byte) {
			lines = append(lines, fmt.Sprintf("%s: %s %.8x", filepath.Base(path), what, sha256.Sum256(data)))
		}
		for i, g := range ring.generations() {
			note(fmt.Sprint("gossip key ", i, " of ", g.id()), g.gossipKey())
			note(fmt.Sprint("nodes' authority ", i), g.nodeAuthority())
		}
		note("voucher", ring.Vouch("claim"))
		if !ring.IsServer() {
			continue
		}
		note("admin token", []byte(ring.AdminToken()))
		note("servers' authority", ring.active.serverAuthority())
		for block, rest := pem.Decode(ring.CA()); block != nil; block, rest = pem.Decode(rest) {
			ca, err := x509.ParseCertificate(block.Bytes)
			testutil.Must(t, err)
			note("CA "+ca.Subject.String(), ca.RawSubjectPublicKeyInfo)
		}
	}
	return lines
}
