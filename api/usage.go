package api

import "context"

// Usage is what a container is really using.
type Usage struct {
	Container, Node string
	// Used is zero unless Measured. Its CPU is the mean over a moment.
	Used      Resources
	Processes int
	Measured  bool
	// Note says why it was not measured, or which of its limits do not hold.
	Note string `json:",omitempty"`
}

// Usage has the nodes measure an application's running containers.
func (c *Client) Usage(ctx context.Context, application string) ([]Usage, error) {
	usages, _, err := get[[]Usage](ctx, c, "/v1/application/"+application+"/usage", nil)
	return usages, err
}
