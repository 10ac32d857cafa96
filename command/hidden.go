package command

import "github.com/muster-cluster/muster/api"

// listVisible returns the records that the token may see, and warns if there are others. what says which, and the right that they take.
func listVisible[T any](in *invocation, what string, list func(*api.Client) ([]T, uint64, error)) (_ []T, someHidden bool, _ error) {
	records, _, err := list(in.client.Strict())
	if api.CodeOf(err) != api.Denied {
		return records, false, err
	}
	if records, _, err = list(in.client); err == nil {
		in.warn("this token may not see every %s", what)
	}
	return records, true, err
}
