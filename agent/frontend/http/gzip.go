package httpapi

import (
	"compress/gzip"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// minGzipBytes is about what fits in one packet anyway.
const minGzipBytes = 1400

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only for an unknown level
	return w
}}

// send compresses a reply if the caller takes that and it is worth it.
func (c *call) send(r *reply) {
	size := r.body.size()
	if size < minGzipBytes {
		r.send(c.w)
		return
	}
	defer c.Room.Track(&r.body[0][0], size, func() { _ = http.NewResponseController(c.w).SetWriteDeadline(time.Now()) })() // it fails only on a closed connection
	body, header := r.body, c.w.Header()
	header["Vary"] = []string{"Accept-Encoding"}
	if acceptsGzip(c.r.Header.Get("Accept-Encoding")) {
		body, header["Content-Encoding"] = r.compressed(), []string{"gzip"}
	}
	r.sendAs(c.w, body)
}

// mostBytes leaves room for the compressed copy, which is made after the cache has counted the reply.
func (r *reply) mostBytes() int {
	size := r.body.size()
	if size < minGzipBytes {
		return size
	}
	return 2*size + size/1024 + 64 // what does not compress grows a little
}

func (r *reply) compressed() content {
	r.gzipOnce.Do(func() {
		w := compressors.Get().(*gzip.Writer)
		defer compressors.Put(w)
		w.Reset(&r.gzipped)
		for _, part := range r.body {
			_, _ = w.Write(part) // content cannot fail
		}
		_ = w.Close()
		w.Reset(nil) // or the pool would keep the reply
	})
	return r.gzipped
}

func acceptsGzip(accepted string) bool {
	for item := range strings.SplitSeq(accepted, ",") {
		if coding, weight, _ := strings.Cut(item, ";"); strings.EqualFold(strings.TrimSpace(coding), "gzip") {
			q, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(weight), "q="), 64)
			return err != nil || q > 0
		}
	}
	return false
}
