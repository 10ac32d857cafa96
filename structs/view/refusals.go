package view

// RefusalQuery names the things that a caller may want to act on. What is left out is not judged.
type RefusalQuery struct {
	Application string `codec:"application,omitempty"`
	Key         string `codec:"key,omitempty"`
	Folder      string `codec:"folder,omitempty"`
}

// Refusals says why the caller's token would be refused each action. It is empty for an action that the token allows.
type Refusals struct {
	// These are about the query's application. Steer is to promote, pause, resume or roll back.
	Scale, Stop, Restart, Steer string `json:",omitempty"`
	// WriteKey is about the query's key, and DeleteFolder about its folder. CreateKeys is set if no key at all may be written.
	WriteKey, DeleteFolder, CreateKeys string `json:",omitempty"`
	Drain                              string `json:",omitempty"`
	// ListNodes and ListServices are set if the list would be empty, whatever the cluster has.
	ListNodes, ListServices string `json:",omitempty"`
}
