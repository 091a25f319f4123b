package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"net/url"
	"strings"
	"unicode"

	"github.com/jlaffaye/ftp"
)

// maxReplies bounds all that is read from an FTP server's control connection.
const maxReplies = 1 << 20

var errNoFTPReply = errors.New("the server refused the user, or gave no FTP reply")

// downloadFTP leaves its connections to be closed when ctx ends.
func downloadFTP(ctx context.Context, u *url.URL) (data []byte, err error) {
	user, file := cmp.Or(u.User.Username(), "anonymous"), strings.TrimPrefix(u.Path, "/")
	password, _ := u.User.Password()
	if strings.ContainsFunc(user+password+file, unicode.IsControl) {
		return nil, errors.New("the URL holds a control character")
	}
	defer func() {
		// The library panics on some malformed replies to PASV.
		if recover() != nil {
			data, err = nil, errNoFTPReply
		}
	}()
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "21"))
	// The library would fail on a server that lists UTF8 among its features and refuses to have it turned on.
	server, err := ftp.Dial(address, dialWithLimits(ctx), ftp.DialWithDisabledUTF8(true))
	if err != nil {
		return nil, ftpError(err)
	}
	if err = server.Login(user, cmp.Or(password, "anonymous@")); isCompletion(err) {
		err = server.Type(ftp.TransferTypeBinary) // Login returned before it set the transfer type.
	}
	if err != nil {
		return nil, ftpError(err)
	}
	transfer, err := server.Retr(file)
	if err != nil {
		return nil, ftpError(err)
	}
	if data, err = readLimited(transfer); err != nil {
		return nil, err
	}
	// Only the server's final reply distinguishes a complete file from a truncated one.
	if err := transfer.Close(); err != nil && !isCompletion(err) {
		return nil, ftpError(err)
	}
	return data, nil
}

// isCompletion reports whether an error is really a 2xx reply. The library accepts only one code for each command,
// while RFC 959 also allows 202 for a password and 250 for a transfer.
func isCompletion(err error) bool {
	reply, ok := errors.AsType[*textproto.Error](err)
	return ok && reply.Code/100 == 2
}

// dialWithLimits adds what the library lacks: an end to a transfer when ctx ends, and a limit on replies.
func dialWithLimits(ctx context.Context) ftp.DialOption {
	control := true
	return ftp.DialWithDialFunc(func(network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		if control {
			control = false
			return limitedConn{conn, io.LimitReader(conn, maxReplies)}, nil
		}
		return conn, nil
	})
}

type limitedConn struct {
	net.Conn
	limited io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

// ftpError leaves out the server's own words, which may repeat a password.
func ftpError(err error) error {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return fmt.Errorf("the FTP server answered %d", reply.Code)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure
	}
	return errNoFTPReply
}
