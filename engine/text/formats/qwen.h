// What Qwen's formats share.
#pragma once

#include "text/format.h"

#define XML_TOOLS "<function=example_function_name>"
#define XML_TOOLS_HEADING "# Tools\n\nYou have access to the following functions:\n\n"
#define CODER_SYSTEM                                                                               \
    "You are Qwen, a helpful AI assistant that can interact with a computer to solve tasks."

#define QWEN_SYNTAX                                                                                \
    .tokens = {"<think>", "</think>", [CALL_OPEN] = "<tool_call>", [CALL_CLOSE] = "</tool_call>"}, \
    .pads = true, .lead_in = "\n\n", PAIRED_SYNTAX

extern const reply_syntax qwen_xml_syntax;

// The template's own account of how to write a call.
void qwen_write_xml_rules(script *s, const chat_format *chat);
void qwen_write_xml_call(script *s, const chat_format *chat, const chat_message *m,
                         const tool_call *call);

void qwen_write_coder(script *s, const chat_format *chat, const dialogue *d);
