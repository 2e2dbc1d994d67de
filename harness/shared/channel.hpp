#pragma once

#include <optional>
#include <string>

#include "harness/shared/messages.hpp"

namespace warpsift {

/// Sends and receives messages over a socket, as one line of JSON each. It does not own the socket.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}

  /// A message to a peer that is gone is dropped, and the next `fill` returns false.
  void send(const Request& request) const;
  void send(const Reply& reply) const;

  /// Waits for more bytes. Returns false once the peer is gone.
  bool fill();

  /// The next whole message among the bytes so far.
  template <class Message>
  std::optional<Message> take();

 private:
  void send_line(std::string line) const;

  int socket_;
  std::string received_;
  std::size_t searched_ = 0;
};

}  // namespace warpsift
