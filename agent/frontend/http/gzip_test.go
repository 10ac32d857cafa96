package httpapi

import (
	"crypto/rand"
	"testing"
)

func TestTheCacheCountsTheCompressedCopy(t *testing.T) {
	for _, size := range []int{minGzipBytes, 1 << 20} {
		r := &reply{body: content{make([]byte, size)}}
		rand.Read(r.body[0]) // so that it does not shrink
		if counted, held := r.mostBytes(), size+r.compressed().size(); counted < held {
			t.Errorf("a reply of %d bytes counts as %d, and holds %d", size, counted, held)
		}
	}
}
