package controlplane

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
)

func TestACutListenerFailsOnlyOnceItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &port{accepted: make(chan net.Conn)}
		dial := func() net.Conn {
			client, server := net.Pipe()
			p.accepted <- server
			synctest.Wait()
			return client
		}
		old, failed := p.open(), make(chan error, 1)
		go func() {
			for {
				if _, err := old.Accept(); err != nil {
					failed <- err
					return
				}
			}
		}()

		before := dial()
		old.cut()
		if _, err := before.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("reading a connection from before the cut: %v, want EOF", err)
		}
		synctest.Wait()
		if len(failed) > 0 {
			t.Fatalf("the cut made Accept fail: %v", <-failed)
		}

		after := dial()
		next, err := p.open().Accept()
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = after.Write([]byte("x")) }()
		if _, err := next.Read(make([]byte, 1)); err != nil {
			t.Errorf("the next server cannot read a connection from after the cut: %v", err)
		}
		if len(failed) > 0 {
			t.Fatalf("a connection after the cut made Accept fail: %v", <-failed)
		}

		_ = old.Close()
		if err := <-failed; !errors.Is(err, net.ErrClosed) {
			t.Errorf("Accept after Close: %v", err)
		}
	})
}
