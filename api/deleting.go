package api

import "context"

// IsDeleting reports whether an application has been deleted, and only waits for its containers to end.
func (c *Client) IsDeleting(ctx context.Context, name string) (bool, error) {
	app, err := fetch[struct{ Deleting bool }](ctx, c, "/v1/application/"+name)
	return app.Deleting, err
}
