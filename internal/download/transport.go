// Package download tells the failures of an HTTP request that may pass from those that will not, and retries the first kind.
package download

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// DefaultStall is how long a server may usually send nothing.
const DefaultStall = 2 * time.Minute

// Transport returns a *Temporary for a broken connection, a stall, or an answer that asks for another try. So does a body that it returns.
type Transport struct {
	Base  http.RoundTripper
	Stall time.Duration
}

// RoundTrip names only the host in an error, since the rest of a URL may be a secret.
func (t Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	b := &body{ctx: ctx, cancel: cancel, host: req.URL.Host, stall: t.Stall}
	b.timer = time.AfterFunc(t.Stall, func() { cancel(&Temporary{Err: fmt.Errorf("%s has sent nothing for %s", b.host, t.Stall)}) })
	resp, err := t.Base.RoundTrip(req.WithContext(ctx))
	if b.timer.Stop(); err != nil {
		defer cancel(nil)
		return nil, b.classify("ask", err)
	}
	resp.Request, resp.Body, b.ReadCloser = req, b, resp.Body
	if code := resp.StatusCode; code == http.StatusRequestTimeout || code == http.StatusTooManyRequests ||
		code >= http.StatusInternalServerError && code != http.StatusNotImplemented {
		b.Close()
		return nil, &Temporary{Err: fmt.Errorf("%s answers %d %s", b.host, code, http.StatusText(code)), After: retryAfter(resp.Header)}
	}
	return resp, nil
}

func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(text); err == nil {
		return time.Until(at)
	}
	return 0
}

type body struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	host   string
	// timer runs only while the server is waited for, so a slow reader is no stall.
	timer *time.Timer
	stall time.Duration
	// err is kept, since a buffered reader may drop the first one.
	err error
}

func (b *body) Read(into []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	b.timer.Reset(b.stall)
	n, b.err = b.ReadCloser.Read(into)
	if b.timer.Stop(); b.err != nil && !errors.Is(b.err, io.EOF) {
		b.err = b.classify("read from", b.err)
	}
	return n, b.err
}

func (b *body) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *body) classify(doing string, err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if lookup, ok := errors.AsType[*net.DNSError](err); untrusted || notTLS || ok && lookup.IsNotFound {
		return fmt.Errorf("%s %s: %w", doing, b.host, err)
	}
	return &Temporary{Err: fmt.Errorf("%s %s: %w", doing, b.host, err)}
}
