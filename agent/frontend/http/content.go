package httpapi

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// partBytes is where content begins another part.
const partBytes = 256 << 10

// content is a body in parts, since one slice would be copied again and again as it grew.
type content [][]byte

func (c *content) Write(data []byte) (int, error) {
	if last := len(*c) - 1; last >= 0 && len((*c)[last])+len(data) <= partBytes {
		(*c)[last] = append((*c)[last], data...)
	} else if len(data) > 0 {
		*c = append(*c, bytes.Clone(data))
	}
	return len(data), nil
}

func (c content) size() (bytes int) {
	for _, part := range c {
		bytes += len(part)
	}
	return bytes
}

// jsonOf encodes a value. Only a pretty one ends in a line break, since clients compare a write's answer with "true".
func jsonOf[T any](value T, pretty bool) (content, error) {
	if !pretty {
		data, err := json.Marshal(value)
		return content{data}, err
	}
	data, err := json.MarshalIndent(value, "", indent)
	return content{append(data, '\n')}, err
}

const indent = "    "

// jsonOfList gives the same bytes as jsonOf, and never holds more than one item's twice.
func jsonOfList[T any](items []T, pretty bool) (body content, _ error) {
	if len(items) == 0 {
		return jsonOf(items, pretty)
	}
	var item bytes.Buffer
	encoder, before, between, after := json.NewEncoder(&item), "[", ",", "]"
	if pretty {
		encoder.SetIndent(indent, indent)
		before, between, after = "[\n"+indent, ",\n"+indent, "\n]\n"
	}
	for i := range items {
		item.Reset()
		item.WriteString(before)
		if err := encoder.Encode(&items[i]); err != nil {
			return nil, err
		}
		_, _ = body.Write(item.Bytes()[:item.Len()-1]) // it cannot fail
		before = between
	}
	_, _ = body.Write([]byte(after))
	return body, nil
}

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
