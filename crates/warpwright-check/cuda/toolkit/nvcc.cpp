// Stands in for nvcc within a checked command. The checker says which command to run in its place.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <vector>

#include "../runtime/channel.h"

int main() {
    using namespace warpwright;
    static char text[4 << 20];  // more than a command line holds
    const Compilation answer = tell(Compile{.room = {text, sizeof text - 1}});
    if (answer.has_failed) return fprintf(stderr, "%s\n", text), 1;

    std::vector<char*> words;
    for (char* word = text; word < text + answer.bytes; word += strlen(word) + 1) words.push_back(word);
    words.push_back(nullptr);
    execv(words[0], words.data());
    perror(words[0]);
    return 127;
}
