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
	lim := c.limiter
	lim.mu.Lock()
	defer lim.mu.Unlock()
	if c.place == nil || c.state == kept {
		return
	}
	if c.heavyPlace == nil {
		c.heavyPlace = lim.heavy.PushBack(c)
	}
	lim.headers, c.counted = lim.headers+over-c.counted, over
	for lim.headers > maxHeaders {
		lim.drop(oldest(&lim.heavy))
	}
}

func (lim *Limiter) forgetHeaders(c *Conn) {
	if c.headers.Store(0); c.heavyPlace != nil {
		lim.heavy.Remove(c.heavyPlace)
		lim.headers, c.counted, c.heavyPlace = lim.headers-c.counted, 0, nil
	}
}
