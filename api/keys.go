package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// Reload has the agent read its files again. If that fails, the agent goes on as it was.
func (c *Client) Reload(ctx context.Context) error {
	return c.act(ctx, http.MethodPut, "/v1/agent/reload", nil)
}

// RemoveNode puts a node out of a keyed cluster for good, and gives up on its
// containers. With freeName, a node with another key may then take its name.
func (c *Client) RemoveNode(ctx context.Context, node string, freeName bool) error {
	return c.act(ctx, http.MethodDelete, "/v1/operator/node/"+node, url.Values{"free-name": {strconv.FormatBool(freeName)}})
}
