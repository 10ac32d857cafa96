//go:build !linux

package launcher

// MayEnter knows of nothing that shuts an account out.
func (*Account) MayEnter(string) bool { return true }
