package jsonnet

import (
	"errors"
	"io"
	"runtime/debug"
	"time"

	"github.com/daytwo-dev/daytwo/internal/engine/subprocess"
)

const (
	// Command is the hidden command that runs Serve.
	Command = "jsonnet-subprocess"

	// quickBudget is the processor time after which an evaluation counts as slow.
	quickBudget = 250 * time.Millisecond
)

// Serve makes this process a subprocess of a Pool. It may return in the middle of an evaluation, and the caller must
// then exit.
func Serve(in io.Reader, out io.Writer) error {
	parent, err := subprocess.Attach(in, out)
	if err != nil {
		return err
	}
	// An evaluation makes much garbage, and the memory limit bounds the heap anyway.
	debug.SetGCPercent(200)
	s := &server{parent: parent, files: make(chan *file)}
	s.engine = newEngine(s)
	return subprocess.Serve(parent, s.handle)
}

// server connects an engine to the parent.
type server struct {
	parent *subprocess.Parent
	engine *engine
	files  chan *file
}

// handle needs no lock, since the parent sends no other job before this one's outcome.
func (s *server) handle(next parentMessage) {
	if next.Job == nil {
		s.files <- next.File
		return
	}
	began, slow := processorTime(), false
	stop := s.parent.WatchMemory(func() {
		if !slow && processorTime()-began > quickBudget {
			slow = true
			s.send(report{Slow: true})
		}
	})
	done := s.engine.evaluate(next.Job)
	stop()
	s.send(report{Done: &done})
}

func (s *server) send(r report) { s.parent.Send(r) }

func (s *server) fetch(path string) (string, error) {
	s.send(report{Import: path, Fetch: true})
	answer := <-s.files
	if answer == nil { // gob leaves out an empty file
		return "", nil
	}
	if answer.Err != "" {
		return "", errors.New(answer.Err)
	}
	return answer.Text, nil
}
