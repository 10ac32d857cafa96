package keeper

import (
	"bytes"
	"net"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

// deliver returns the messages that a link makes of some bytes.
func deliver[In any](sent []byte) (messages []In) {
	ours, theirs := net.Pipe()
	l := newLink[In, structs.None](ours)
	defer l.close()
	go func() {
		_, _ = theirs.Write(sent) // the link hangs up at the first bad message
		theirs.Close()
	}()
	for message := range l.received {
		messages = append(messages, message)
	}
	return messages
}

func encodeAll[M any](t testing.TB, messages ...M) (encoded []byte) {
	for _, message := range messages {
		one, err := structs.Stored.Marshal(message) // which orders maps
		if err != nil {
			t.Fatal(err)
		}
		encoded = append(encoded, one...)
	}
	return encoded
}

func checkLink[In any](t *testing.T, sent []byte) {
	// The first pass drops the difference between empty and absent.
	written := encodeAll(t, deliver[In](encodeAll(t, deliver[In](sent)...))...)
	if again := encodeAll(t, deliver[In](written)...); !bytes.Equal(again, written) {
		t.Errorf("%q arrives as %q", written, again)
	}
}

func FuzzLink(f *testing.F) {
	f.Add(encodeAll(f, request{Hello: &hello{Adopt: true, Except: []string{"a"}}}, request{Start: &Launch{}}, request{Obey: &instruction{ID: "a"}}))
	f.Add(encodeAll(f, Update{Version: protocolVersion, Records: make([]Record, 2)}, Update{Refusal: "no"}))
	for _, seed := range []string{"", "\xc0", "\x81\xa7records\xdd\xff\xff\xff\xff", "\x81\xa7refusal\xdb\xff\xff\xff\xff", "\x81\xa1?" + string(bytes.Repeat([]byte{0x91}, 2000))} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		checkLink[request](t, sent)
		checkLink[Update](t, sent)
	})
}
