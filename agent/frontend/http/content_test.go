package httpapi

import (
	"bytes"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
)

func TestAListInPartsIsTheSameJSON(t *testing.T) {
	large := &structs.KVEntry{Key: "<a>", Value: []byte(strings.Repeat("x", partBytes/3))}
	for _, items := range [][]*structs.KVEntry{nil, {}, {nil}, {{Key: "a"}, {Key: "b"}}, slices.Repeat([]*structs.KVEntry{large}, 9)} {
		for _, pretty := range []bool{false, true} {
			whole, _ := jsonOf(items, pretty)
			parts, err := jsonOfList(items, pretty)
			if got, want := bytes.Join(parts, nil), bytes.Join(whole, nil); err != nil || !bytes.Equal(got, want) || parts.size() != len(want) {
				t.Errorf("got %.200s, %v; want %.200s", got, err, want)
			}
		}
	}
}

func TestTheCacheCountsTheCompressedCopy(t *testing.T) {
	for _, size := range []int{minGzipBytes, 1 << 20} {
		r := &reply{body: content{make([]byte, size)}}
		rand.Read(r.body[0]) // so that it does not shrink
		if counted, held := r.mostBytes(), size+r.compressed().size(); counted < held {
			t.Errorf("a reply of %d bytes counts as %d, and holds %d", size, counted, held)
		}
	}
}
