package launcher

import "fmt"

// Entries returns the account's line for each of the files in /etc that list users and groups.
func (a *Account) Entries(home string) map[string]string {
	return map[string]string{
		"passwd": fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", a.Name, a.UID, a.GID, home), "group": fmt.Sprintf("%s:x:%d:\n", a.Name, a.GID),
	}
}

// WithEntry adds a line to the text of such a file.
func WithEntry(text []byte, entry string) []byte {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		text = append(text, '\n')
	}
	return append(text, entry...)
}
