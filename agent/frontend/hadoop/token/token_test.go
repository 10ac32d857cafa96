package token

import (
	"bytes"
	_ "embed"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/internal/testutil"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

var (
	key = Key{ID: 3, Secret: bytes.Repeat([]byte("k"), SecretSize)}
	end = time.UnixMilli(1700000000000)

	//go:embed testdata/writable.token
	writableFile []byte
	//go:embed testdata/protobuf.token
	protobufFile []byte
)

func identifiers() map[Kind]Identifier {
	attempt := &pb.ApplicationAttemptId{AttemptId: new(int32(2))}
	return map[Kind]Identifier{
		KindMaster:     {Master: &pb.AMRMTokenIdentifier{AppAttemptId: attempt}},
		KindNode:       {Node: &pb.NMTokenIdentifier{AppAttemptId: attempt}},
		KindContainer:  {Container: &pb.ContainerTokenIdentifier{ExpiryTimeStamp: new(end.UnixMilli())}, Reference: "c1"},
		KindDelegation: {Delegation: &pb.YARNDelegationTokenIdentifier{Owner: new("ann"), MaxDate: new(end.UnixMilli())}},
	}
}

func TestTokenIsGoodOnlyAsIssued(t *testing.T) {
	keys, before := Keys{{ID: 4, Secret: make([]byte, SecretSize)}, key}, end.Add(-time.Millisecond)
	for kind, id := range identifiers() {
		issued, err := key.Issue(id, "10.0.0.1:8032")
		if err != nil || issued.GetKind() != string(kind) {
			t.Fatalf("issued a %s (error: %v), want a %s", issued.GetKind(), err, kind)
		}
		got, err := keys.Verify(issued, kind, before)
		_, gotMessage := got.message()
		if _, want := id.message(); err != nil || !proto.Equal(gotMessage, want) || got.Reference != id.Reference {
			t.Errorf("%s: read back %v (error: %v), want %v", kind, got, err, id)
		}
		for other := range identifiers() {
			relabelled := &pb.Token{Identifier: issued.Identifier, Password: issued.Password, Kind: new(string(other))}
			if _, err := keys.Verify(relabelled, other, before); errors.Is(err, ErrInvalid) != (other != kind) {
				t.Errorf("a %s shown as a %s: got %v", kind, other, err)
			}
		}
		if _, err := keys.Verify(issued, kind, end); errors.Is(err, ErrInvalid) != (kind == KindContainer || kind == KindDelegation) {
			t.Errorf("%s at its end: got %v", kind, err)
		}
		if _, err := keys[:1].Verify(issued, kind, before); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s without its key: got %v", kind, err)
		}
		for _, part := range [][]byte{issued.Identifier, issued.Password} {
			for bit := range 8 * len(part) {
				part[bit/8] ^= 1 << (bit % 8)
				if _, err := keys.Verify(issued, kind, before); !errors.Is(err, ErrInvalid) {
					t.Errorf("%s with bit %d flipped: got %v", kind, bit, err)
				}
				part[bit/8] ^= 1 << (bit % 8)
			}
		}
	}
}

func TestIssueRefuses(t *testing.T) {
	for want, tc := range map[string]struct {
		key Key
		id  Identifier
	}{
		"at least 32":   {Key{Secret: key.Secret[1:]}, identifiers()[KindMaster]},
		"empty":         {key, Identifier{}},
		"limit is 2048": {key, Identifier{Master: &pb.AMRMTokenIdentifier{}, Reference: strings.Repeat("x", maxIdentifier)}},
	} {
		_, err := tc.key.Issue(tc.id, "")
		testutil.ErrorContains(t, err, want)
	}
}

func TestPutReplacesAnAlias(t *testing.T) {
	var credentials pb.Credentials
	last := &pb.Token{}
	Put(&credentials, "a", &pb.Token{})
	Put(&credentials, "b", &pb.Token{})
	Put(&credentials, "a", last)
	if len(credentials.Tokens) != 2 || credentials.Tokens[0].Token != last {
		t.Errorf("got %v", &credentials)
	}
}

// The files in testdata are what Hadoop 3.4.2 writes for these credentials.
func TestHadoopsOwnFiles(t *testing.T) {
	want := &pb.Credentials{Secrets: []*pb.CredentialsKV{{Alias: new("secret"), Secret: bytes.Repeat([]byte("s"), 127)}}}
	Put(want, "alias", &pb.Token{
		Identifier: bytes.Repeat([]byte("i"), 300), Password: bytes.Repeat([]byte("p"), 128), Kind: new("kind"), Service: new(""),
	})
	for name, file := range map[string][]byte{"writable": writableFile, "protobuf": protobufFile} {
		if got, err := DecodeFile(slices.Concat(file, make([]byte, 9))); err != nil || !proto.Equal(got, want) {
			t.Errorf("%s: read %v (error: %v), want %v", name, got, err, want)
		}
		for n := 1; n < len(file); n++ {
			if _, err := DecodeFile(file[:n]); err == nil {
				t.Errorf("%s: read its first %d bytes as a whole file", name, n)
			}
		}
	}
	if got := EncodeFile(want); !bytes.Equal(got, writableFile) {
		t.Errorf("wrote %q, want %q", got, writableFile)
	}
}

func TestBadFiles(t *testing.T) {
	for file, want := range map[string]string{
		"{}":                           "does not begin",
		"HDTS\x02":                     "format is 2",
		"HDTS\x00\xff\x00":             "length in it is wrong",
		"HDTS\x00\x8c\x7f\xff\xff\xff": "ends early",
		strings.Repeat("x", maxFile+1): "limit is",
	} {
		if _, err := DecodeFile([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want an error with %q", file, err, want)
		}
	}
}

func FuzzDecodeFile(f *testing.F) {
	f.Add(writableFile)
	f.Add(protobufFile)
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, file []byte) {
		credentials, err := DecodeFile(file)
		if err != nil {
			return
		}
		written := EncodeFile(credentials)
		if again, err := DecodeFile(written); err != nil || !bytes.Equal(EncodeFile(again), written) {
			t.Errorf("wrote %q, which reads back as %v (error: %v)", written, again, err)
		}
		for _, entry := range credentials.Tokens {
			if _, err := (Keys{key}).Verify(entry.Token, Kind(entry.Token.GetKind()), end); !errors.Is(err, ErrInvalid) {
				t.Errorf("verifying %v: got %v", entry.Token, err)
			}
		}
	})
}
