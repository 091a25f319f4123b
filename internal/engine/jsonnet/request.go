// Package jsonnet evaluates templates in subprocesses. go-jsonnet can
// neither be cancelled nor held to a memory limit, but a process can.
package jsonnet

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// Request is one evaluation.
type Request struct {
	Template string
	// Libraries serves imports. Nil means that there are none.
	Libraries Libraries
	// Context and Trigger are what a ManagedResource's template sees.
	Context []Collection
	Trigger Trigger
	// Admission is the JSON of an admission request. It is set for the
	// templates of admissions, and only for them.
	Admission []byte
	// Tenant, if set, queues the request behind that tenant's other requests, so that one tenant cannot starve the
	// rest.
	Tenant string
}

// Libraries is one view of the files that a template may import.
type Libraries interface {
	// Scope names the view. Equal paths in different scopes are different files.
	Scope() string
	// Revision changes whenever a file of the scope may have changed.
	Revision() uint64
	// File returns the text at a resolved path, NAME/KEY or lib/NAME/KEY.
	File(path string) (string, error)
}

// Object is an immutable JSON document. A subprocess is sent each one once.
type Object struct {
	id   uint64
	json []byte
}

var lastObjectID atomic.Uint64

// NewObject takes ownership of valid JSON.
func NewObject(json []byte) *Object { return &Object{id: lastObjectID.Add(1), json: json} }

// JSON returns the document, which must not be modified.
func (o *Object) JSON() []byte { return o.json }

// Collection is one entry of context().
type Collection struct {
	Name    string
	Objects []*Object
}

// Trigger is what caused a render. The zero value is a general render, which has no trigger.
type Trigger struct {
	Name string
	// Event is nil unless a watch fired.
	Event *Event
	// Resource is the watched object's JSON, or nil once it is gone.
	Resource []byte
}

// Describe names the trigger at the start of a message. It is empty for a general render.
func (t Trigger) Describe() string {
	switch {
	case t.Event != nil:
		return fmt.Sprintf("trigger %q on %s %s: ", t.Name, t.Event.Kind,
			strings.TrimPrefix(t.Event.Namespace+"/"+t.Event.Name, "/"))
	case t.Name != "":
		return fmt.Sprintf("trigger %q: ", t.Name)
	}
	return ""
}

// Event identifies the object for which a watch fired.
type Event struct {
	APIVersion, Kind, Namespace, Name string
}

// TriggerUse is how much of its trigger an evaluation read. An evaluation that read nothing has the same result for
// every trigger.
type TriggerUse int

// The values of TriggerUse, in increasing order.
const (
	UsedNothing TriggerUse = iota
	UsedName
	UsedData
)

// Result is the outcome of an evaluation. Every field but JSON is also set after a failure.
type Result struct {
	JSON []byte
	Used TriggerUse
	// Imports are the resolved paths that were asked for, missing ones included.
	Imports []string
	// Trace is the output of std.trace.
	Trace string
	Took  time.Duration
}

// Error is an error caused by the template. Its text may quote the template's input.
type Error struct {
	Text string
	// Limit is set if the evaluation was stopped for exceeding a resource limit.
	Limit bool
}

func (e *Error) Error() string { return e.Text }

// Limits bound one evaluation.
type Limits struct {
	Timeout time.Duration
	// Memory is in bytes, for the whole subprocess.
	Memory int64
}

// Defaults, and the limits that cannot be set.
const (
	DefaultTimeout          = 20 * time.Second
	DefaultAdmissionTimeout = 5 * time.Second
	DefaultMemory           = 512 << 20
	// minMemory leaves a subprocess room to start.
	minMemory = 64 << 20

	maxResult = 64 << 20
	maxTrace  = 64 << 10
	maxError  = 16 << 10
)
