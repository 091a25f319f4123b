package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

const (
	// maxListing caps each list that a server sends before the pack: about 200,000 references.
	maxListing  = 16 << 20
	dialTimeout = 30 * time.Second
)

// A conversation is one exchange with git-upload-pack, over whichever protocol.
type conversation interface {
	// advertisedRefs returns the server's list of references.
	advertisedRefs(ctx context.Context) (io.Reader, error)
	// send sends the conversation's only request, and returns the response.
	send(ctx context.Context, request []byte) (io.Reader, error)
	close()
}

// remote is a server that has listed its references.
type remote struct {
	conversation
	refs *packp.AdvRefs
}

func connect(ctx context.Context, e *transport.Endpoint, creds Credentials, scratch string) (*remote, error) {
	var c conversation
	var err error
	switch e.Protocol {
	case "ssh":
		c, err = dialSSH(ctx, e, creds, scratch)
	case "git":
		c, err = dialDaemon(ctx, e)
	default:
		c, err = newHTTPConversation(e, creds)
	}
	if err != nil {
		return nil, err
	}
	refs, err := listRefs(ctx, c)
	if err != nil {
		c.close()
		return nil, err
	}
	return &remote{c, refs}, nil
}

func listRefs(ctx context.Context, c conversation) (*packp.AdvRefs, error) {
	greeting, err := c.advertisedRefs(ctx)
	if err != nil {
		return nil, err
	}
	refs := packp.NewAdvRefs()
	tooMany := fmt.Errorf("%w: its list of references is over %d MiB", ErrTooLarge, maxListing>>20)
	err = refs.Decode(&cappedReader{greeting, maxListing, tooMany})
	unexpected, _ := errors.AsType[*packp.ErrUnexpectedData](err)
	switch {
	case unexpected != nil && bytes.Contains(unexpected.Data, []byte("object-format=sha256")):
		return nil, errors.New("the repository names its objects by SHA-256; only SHA-1 repositories can be fetched")
	case errors.Is(err, packp.ErrEmptyAdvRefs), err == nil && refs.IsEmpty():
		return nil, errors.New("the repository has no commits")
	case err != nil:
		return nil, fmt.Errorf("listing references: %w", err)
	}
	return refs, nil
}

// pack asks for the objects of a request, and returns the pack as it arrives.
func (r *remote) pack(ctx context.Context, want request) (io.Reader, error) {
	req := packp.NewUploadRequestFromCapabilities(r.refs.Capabilities)
	// There is no earlier download whose objects a thin pack could leave out.
	req.Capabilities.Delete(capability.ThinPack)
	req.Wants = slices.Clone(want.wants)
	shallow := want.depth > 0 && r.refs.Capabilities.Supports(capability.Shallow)
	if shallow {
		req.Depth = packp.DepthCommits(want.depth)
		if err := req.Capabilities.Set(capability.Shallow); err != nil {
			return nil, err
		}
	}
	var message bytes.Buffer
	if err := errors.Join(req.Encode(&message), pktline.NewEncoder(&message).EncodeString("done\n")); err != nil {
		return nil, err
	}
	answer, err := r.send(ctx, message.Bytes())
	if err != nil {
		return nil, err
	}
	answer = bufio.NewReaderSize(answer, 64<<10)
	if err := skipToPack(answer); err != nil {
		return nil, fmt.Errorf("the server refused the download: %w", err)
	}
	switch {
	case req.Capabilities.Supports(capability.Sideband64k):
		return sideband.NewDemuxer(sideband.Sideband64k, answer), nil
	case req.Capabilities.Supports(capability.Sideband):
		return sideband.NewDemuxer(sideband.Sideband, answer), nil
	}
	return answer, nil
}

// skipToPack reads past the list of shallow commits. A client that has nothing always gets NAK before the pack.
func skipToPack(answer io.Reader) error {
	lines := pktline.NewScanner(&cappedReader{answer, maxListing, errors.New("it sent no pack")})
	for lines.Scan() {
		if bytes.HasPrefix(lines.Bytes(), []byte("NAK")) {
			return nil
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	return io.ErrUnexpectedEOF
}

// cappedReader fails with its own error once left bytes have been read.
type cappedReader struct {
	from io.Reader
	left int64
	err  error
}

func (c *cappedReader) Read(p []byte) (int, error) {
	if c.left <= 0 {
		return 0, c.err
	}
	n, err := c.from.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	return n, err
}

// stream is a conversation over one connection, as the ssh and git protocols have it.
type stream struct {
	in     io.Reader
	out    io.Writer
	hangUp func()
	asked  bool
}

func (s *stream) advertisedRefs(context.Context) (io.Reader, error) { return s.in, nil }

func (s *stream) send(_ context.Context, request []byte) (io.Reader, error) {
	s.asked = true
	_, err := s.out.Write(request)
	return s.in, err
}

func (s *stream) close() {
	if !s.asked {
		// A flush packet tells the server that nothing is wanted, which keeps an error out of its log.
		_, _ = s.out.Write(pktline.FlushPkt)
	}
	s.hangUp()
}

// dial returns a connection that is closed by hangUp or by the end of ctx, which interrupts any read.
func dial(ctx context.Context, e *transport.Endpoint) (conn net.Conn, hangUp func(), err error) {
	conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address(e))
	if err != nil {
		return nil, nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, func() { stop(); _ = conn.Close() }, nil
}

func dialDaemon(ctx context.Context, e *transport.Endpoint) (conversation, error) {
	conn, hangUp, err := dial(ctx, e)
	if err != nil {
		return nil, err
	}
	hello := packp.GitProtoRequest{RequestCommand: transport.UploadPackServiceName, Pathname: e.Path, Host: address(e)}
	if err := hello.Encode(conn); err != nil {
		hangUp()
		return nil, err
	}
	return &stream{in: bufio.NewReader(conn), out: conn, hangUp: hangUp}, nil
}
