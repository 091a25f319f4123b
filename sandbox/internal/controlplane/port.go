package controlplane

import (
	"net"
	"sync"
)

// port is the API server's listening socket. It outlives each server, so that no other process can
// take its number during a restart.
type port struct {
	net.Listener
	accepted chan net.Conn
}

func listen() (*port, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &port{Listener: listener, accepted: make(chan net.Conn)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted <- conn
		}
	}()
	return p, nil
}

func (p *port) open() *serverListener {
	return &serverListener{port: p, closed: make(chan struct{}), conns: map[net.Conn]bool{}}
}

// serverListener is one server's use of the port.
type serverListener struct {
	*port
	closed chan struct{}
	once   sync.Once

	mu    sync.Mutex
	conns map[net.Conn]bool // nil once cut
}

// Accept fails only after Close, as the API server panics if its listener fails before it has begun to shut down.
func (l *serverListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		if l.track(conn) {
			return &trackedConn{Conn: conn, listener: l}, nil
		}
		// The connection is the next server's.
		go func() { l.accepted <- conn }()
		<-l.closed
	case <-l.closed:
	}
	return nil, net.ErrClosed
}

// track returns false once the listener is cut.
func (l *serverListener) track(conn net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil {
		return false
	}
	l.conns[conn] = true
	return true
}

func (l *serverListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// cut ends every connection and gives the server no new one, as the death of its process would.
func (l *serverListener) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		_ = conn.Close()
	}
	l.conns = nil
}

type trackedConn struct {
	net.Conn
	listener *serverListener
}

func (c *trackedConn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.conns, c.Conn)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
