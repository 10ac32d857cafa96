package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/muster-cluster/muster/internal/textfile"
	"github.com/muster-cluster/muster/structs"
)

const (
	maxJSONBytes = 4 << 20
	// smallBody is the size up to which a body cannot do harm, and is spared the guards.
	smallBody = 4 << 10
	// roomForBodies bounds the larger bodies of all requests in progress.
	roomForBodies = 128 << 20
	// lingerTimeout is how long a refused caller may go on sending.
	lingerTimeout = 5 * time.Second
)

var errNoRoom = structs.Errorf(structs.Overloaded, "this agent holds as many request bodies as it has room for; nothing was written, so try again later")

// body reads up to limit bytes. It returns nil if it fails.
func (c *call) body(limit int64) (data []byte) {
	defer connOf(c.r).Stall()()
	var err error
	switch size := c.r.ContentLength; {
	case size > limit:
		err = &http.MaxBytesError{Limit: limit}
	case size >= 0 && size <= smallBody:
		data = make([]byte, size)
		_, err = io.ReadFull(c.r.Body, data)
	default:
		data, err = io.ReadAll(chargedBody{c, http.MaxBytesReader(c.w, c.r.Body, limit)})
	}
	if err != nil {
		c.err = cmp.Or(c.err, unreadable(err))
		return nil
	}
	c.bodyRead = true
	return data
}

// fail answers at once, and then lets a body that is still arriving pass for a while. Closing
// on it would reset the connection, and many clients read nothing until they have sent it all.
func (c *call) fail(err error) {
	c.freeRoom()
	if size := c.r.ContentLength; c.bodyRead || size >= 0 && size <= smallBody {
		fail(c.w, err)
		return
	}
	// These fail only once the caller has gone, or has had its time.
	control := http.NewResponseController(c.w)
	_ = control.EnableFullDuplex()
	c.w.Header().Set("Connection", "close")
	fail(c.w, err)
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(lingerTimeout))
	_, _ = io.Copy(io.Discard, c.r.Body)
}

func unreadable(err error) error {
	switch over, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return structs.Errorf(structs.TooLarge, "Request body is too large: the limit is %d bytes", over.Limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal{structs.Errorf(structs.Invalid, "Request body has not arrived within %s", bodyTimeout), http.StatusRequestTimeout}
	case errors.Is(err, errNoRoom):
		return err
	}
	return structs.Errorf(structs.Invalid, "Request body cannot be read: %v", err)
}

// chargedBody takes room for bytes as they arrive, so that announcing a length takes none.
type chargedBody struct {
	*call
	from io.Reader
}

func (b chargedBody) Read(into []byte) (int, error) {
	n, err := b.from.Read(into)
	if !b.room.TryAcquire(int64(n)) {
		return 0, errNoRoom
	}
	b.charged += int64(n)
	return n, err
}

func (c *call) freeRoom() {
	if c.charged > 0 {
		c.room.Release(c.charged)
		c.charged = 0
	}
}

// jsonBody is body for what will be decoded as JSON.
func (c *call) jsonBody(limit int64) []byte {
	data, err := textfile.ToUTF8(c.body(limit))
	if err != nil {
		c.refuse("Request decode failed: %v", err)
	}
	if len(data) > smallBody {
		err = structs.CheckJSONShape("Request body", data)
	}
	if c.err = cmp.Or(c.err, err); err != nil {
		return nil
	}
	return data
}

// decode reads a JSON body. It refuses an unknown field, which is most often a misspelt one.
func decode[T any](c *call) *T { return decodeUpTo[T](c, maxJSONBytes) }

func decodeUpTo[T any](c *call, limit int64) *T { return decodeFrom[T](c, c.jsonBody(limit)) }

func decodeFrom[T any](c *call, body []byte) *T {
	target := new(T)
	decodeInto(c, body, target)
	return target
}

// decodeInto leaves the fields that the body lacks as they are.
func decodeInto[T any](c *call, body []byte, target *T) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		c.refuse("Request decode failed: %v", err)
	} else if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		c.refuse("Request decode failed: there is more after the first JSON value")
	}
}
