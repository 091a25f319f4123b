package subprocess

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"
)

const (
	checkEvery = 10 * time.Millisecond
	// exitMemoryLimit differs from the status of a failed command, 1, and from that of the Go runtime, 2.
	exitMemoryLimit = 3
)

// Parent is a subprocess's handle on the process that started it.
type Parent struct {
	memory  int64
	decoder *gob.Decoder

	mu      sync.Mutex
	out     *bufio.Writer
	encoder *gob.Encoder
}

// Attach sets this process up as a subprocess: it applies the memory limit that the parent sends, and reports ready.
func Attach(in io.Reader, out io.Writer) (*Parent, error) {
	p := &Parent{decoder: gob.NewDecoder(in), out: bufio.NewWriter(out)}
	p.encoder = gob.NewEncoder(p.out)
	if err := p.decoder.Decode(&p.memory); err != nil {
		return nil, fmt.Errorf("reading the memory limit: %w", err)
	}
	// Signals to the whole process group are meant for the parent, which may still need results while it shuts down.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	// Make Linux's OOM killer pick a subprocess, not the operator. On other systems the file does not exist.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	debug.SetMemoryLimit(p.memory * 9 / 10)
	debug.SetMaxStack(int(p.memory / 2))
	p.Send(true)
	return p, nil
}

// Serve hands each of the parent's messages to a goroutine of its own. It returns when the input ends, even in the
// middle of some work, so that no subprocess outlives its parent however that dies. The caller must then exit.
func Serve[Message any](p *Parent, handle func(Message)) error {
	for {
		var message Message
		if err := p.decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a message: %w", err)
		}
		go handle(message)
	}
}

// Send sends a message to the parent. It is safe for concurrent use.
func (p *Parent) Send(message any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// If the parent is gone, the input ends too, and Serve returns.
	if p.encoder.Encode(message) == nil {
		_ = p.out.Flush()
	}
}

// WatchMemory ends the process if it passes its memory limit before stop is called. Memory counts from the moment it
// is mapped, so a huge allocation is caught before much of it is touched. afterCheck is called after each check, and
// never once stop has returned.
func (p *Parent) WatchMemory(afterCheck func()) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		samples := []metrics.Sample{
			{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		}
		ticker := time.NewTicker(checkEvery)
		defer ticker.Stop()
		for {
			select {
			case <-stopped:
				return
			case <-ticker.C:
			}
			metrics.Read(samples)
			if samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(p.memory) {
				os.Exit(exitMemoryLimit)
			}
			afterCheck()
		}
	}()
	return func() { stopped <- struct{}{} }
}
