#include "harness/shared/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "model/json.hpp"

namespace warpsift {

void Channel::send(const Request& request) const { send_line(compact_text(json_of(request))); }
void Channel::send(const Reply& reply) const { send_line(compact_text(json_of(reply))); }

void Channel::send_line(std::string line) const {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent <= 0) return;
    rest.remove_prefix(sent);
  }
}

bool Channel::fill() {
  std::array<char, 1 << 16> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(socket_, buffer.data(), buffer.size()));
  if (count <= 0) return false;
  received_.append(buffer.data(), count);
  return true;
}

template <class Message>
std::optional<Message> Channel::take() {
  const std::size_t end = received_.find('\n', searched_);
  searched_ = end == std::string::npos ? received_.size() : 0;
  if (end == std::string::npos) return std::nullopt;
  const Json json = Json::parse(std::string_view(received_).substr(0, end));
  received_.erase(0, end + 1);
  return parse_as<Message>(json, "a message between warpsift's processes");
}

template std::optional<Request> Channel::take();
template std::optional<Reply> Channel::take();

}  // namespace warpsift
