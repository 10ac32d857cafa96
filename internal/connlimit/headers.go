package connlimit

import "bytes"

// What a connection sends before its call begins, such as HTTP's headers, is kept until that call ends.
const (
	// usualHeaders is how much of that is not counted, and maxHeaders bounds the rest, for all connections together.
	usualHeaders = 4 << 10
	maxHeaders   = 16 << 20
	// lineBytes is about what a parsed header takes beside its text.
	lineBytes = 64
)

func (c *Conn) countHeaders(read []byte) {
	if c.inCall.Load() {
		return
	}
	over := int(c.headers.Add(int64(len(read)+lineBytes*bytes.Count(read, []byte("\n"))))) - usualHeaders
	if over <= 0 {
		return
	}
	d := c.limiter
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.place == nil || c.state == kept {
		return
	}
	if c.heavyPlace == nil {
		c.heavyPlace = d.heavy.PushBack(c)
	}
	d.headers, c.counted = d.headers+over-c.counted, over
	for d.headers > maxHeaders {
		d.drop(oldest(&d.heavy))
	}
}

func (d *Limiter) forgetHeaders(c *Conn) {
	if c.headers.Store(0); c.heavyPlace != nil {
		d.heavy.Remove(c.heavyPlace)
		d.headers, c.counted, c.heavyPlace = d.headers-c.counted, 0, nil
	}
}
