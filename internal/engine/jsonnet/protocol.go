package jsonnet

// parentMessage is a message from the parent to the subprocess. Exactly one field is set.
type parentMessage struct {
	Job  *job
	File *file
}

// job is a Request, with the context reduced to what the subprocess lacks.
type job struct {
	Template  string
	Scope     string
	Revision  uint64
	Context   []collection
	Add       []document
	Drop      []uint64
	Trigger   Trigger
	Admission []byte
}

type collection struct {
	Name string
	IDs  []uint64
}

type document struct {
	ID   uint64
	JSON []byte
}

// file answers report.Fetch.
type file struct {
	Text, Err string
}

// report is a message from the subprocess to the parent. An evaluation's dependencies are reported as they are used, so
// that the parent knows them even if it has to kill the subprocess.
type report struct {
	Import string
	Fetch  bool // the subprocess waits for the text of Import
	Used   TriggerUse
	Slow   bool
	Done   *outcome
}

type outcome struct {
	JSON  []byte
	Err   *Error
	Trace string
}
