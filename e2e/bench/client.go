package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
)

// client is one HTTP connection. It shares the cores with what it measures, so it
// does without net/http's transport, which costs as much as a fast server.
type client struct {
	conn    net.Conn
	reader  *bufio.Reader
	headers string
	release func() bool
	request []byte
	// body is that of the last reply, and index its X-Consul-Index or X-Nomad-Index.
	body  bytes.Buffer
	index int
}

// dial connects to one of the servers, taken in turn. The connection ends with ctx.
func (c *cluster) dial(ctx context.Context, i int) (*client, error) {
	address := net.JoinHostPort(c.hosts()[i%len(hosts)], c.httpPort)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	headers := "Host: " + address + "\r\n"
	if c.token != "" {
		headers += "X-Consul-Token: " + c.token + "\r\n"
	}
	return &client{conn: conn, reader: bufio.NewReader(conn), headers: headers, release: context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

func (c *client) close() {
	c.release()
	c.conn.Close()
}

func (c *client) send(method, path, body string) error {
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n%s", method, path, c.headers, len(body), body)
	_, err := c.conn.Write(c.request)
	return err
}

// receive fails for any status but 200.
func (c *client) receive() error {
	resp, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	c.body.Reset()
	c.body.Grow(int(max(resp.ContentLength, 0)) + bytes.MinRead)
	if _, err := c.body.ReadFrom(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", resp.Status, c.body.Bytes())
	}
	c.index = number(resp.Header.Get("X-Consul-Index") + resp.Header.Get("X-Nomad-Index"))
	return nil
}

func (c *client) do(method, path, body string) error {
	if err := c.send(method, path, body); err != nil {
		return err
	}
	return c.receive()
}

// write makes a write whose answer must be true.
func (c *client) write(path, body string) error {
	err := c.do(http.MethodPut, path, body)
	if err == nil && string(bytes.TrimSpace(c.body.Bytes())) != "true" {
		err = fmt.Errorf("%s answered %q", path, c.body.Bytes())
	}
	return err
}

// ask makes one request on a connection of its own.
func (c *cluster) ask(ctx context.Context, i int, method, path, body string) ([]byte, error) {
	client, err := c.dial(ctx, i)
	if err != nil {
		return nil, err
	}
	defer client.close()
	if err := client.do(method, path, body); err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return client.body.Bytes(), nil
}

func getJSON[T any](ctx context.Context, c *cluster, path string) (value T, _ error) {
	body, err := c.ask(ctx, 0, http.MethodGet, path, "")
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

// reserve returns the room for a reply of about that size, so that making it is not timed.
func (c *client) reserve(size int) []byte {
	c.body.Reset()
	c.body.Grow(size + 2*bytes.MinRead)
	return c.body.AvailableBuffer()[:size]
}
